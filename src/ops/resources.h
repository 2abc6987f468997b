#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/mutex.h"
#include "tensor/view.h"

namespace neurun::core {

/// Owns the text of string elements, each text once.
class TextPool {
 public:
  explicit TextPool(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {}
  TextPool(const TextPool&) = delete;
  TextPool& operator=(const TextPool&) = delete;
  ~TextPool() { budget_->give_back(bytes_); }

  [[nodiscard]] std::string_view keep(std::string_view text);

 private:
  std::shared_ptr<MemoryBudget> budget_;
  std::set<std::string, std::less<>> texts_;
  std::size_t bytes_ = 0;
};

/// A copy of a tensor that owns everything it refers to, the text of its strings included.
class OwnedTensor {
 public:
  /// Both allocate only to grow. `tensor` does not refer to this one's memory.
  void assign(TensorView tensor, const std::shared_ptr<MemoryBudget>& budget);
  void assign_zeros(const TensorType& type, const std::shared_ptr<MemoryBudget>& budget);

  [[nodiscard]] TensorView view() const { return {type_, memory_.data()}; }
  [[nodiscard]] MutableView view() { return {type_, memory_.data()}; }

 private:
  void make_room(const TensorType& type, std::size_t text_bytes,
                 const std::shared_ptr<MemoryBudget>& budget);

  TensorType type_{.shape = {0}};
  /// The elements, then their text.
  Buffer memory_;
};

/// What state starts as: zero bytes, or for int8 the zero point.
void fill_with_zeros(MutableView tensor);

/// A map that is filled once. Keys are integers or strings.
class HashTable {
 public:
  /// Both have as many elements. Of equal keys the first counts.
  HashTable(TensorView keys, TensorView values, const std::shared_ptr<MemoryBudget>& budget);

  [[nodiscard]] TensorView keys() const { return keys_.view(); }
  [[nodiscard]] TensorView values() const { return values_.view(); }
  /// The number of distinct keys.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Where in values() to find the value of element `index` of `keys`, which has this table's type.
  [[nodiscard]] std::optional<std::size_t> find(TensorView keys, std::size_t index) const;

 private:
  struct Slot {
    static constexpr std::size_t kFree = SIZE_MAX;
    std::string_view key;  ///< In keys_.
    std::size_t position = kFree;
  };

  /// The one that has the key, or else the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view key) const;

  OwnedTensor keys_;
  OwnedTensor values_;
  std::size_t slot_count_;  ///< A power of two. Most are free.
  Buffer slots_;
  std::size_t size_ = 0;
};

/// What stateful operations keep from one run of an execution to the next. A handle to a resource
/// is an int32 tensor of one element, which holds its key. One thread at a time.
///
/// The changes since begin() can be rolled back, even by a child that was forked amid them.
class Resources {
 public:
  /// How many times the executions of one compiled model have drawn random numbers.
  using DrawCount = std::atomic<std::uint64_t>;

  explicit Resources(std::shared_ptr<MemoryBudget> budget = std::make_shared<MemoryBudget>(),
                     std::shared_ptr<DrawCount> draws = std::make_shared<DrawCount>())
      : budget_(std::move(budget)), draws_(std::move(draws)) {}

  /// A number that no other draw gets. It is never rolled back.
  std::uint64_t next_draw() { return draws_->fetch_add(1, std::memory_order_relaxed); }

  void begin() { ++turn_; }
  void roll_back();
  void clear();

  /// Null before its first assignment.
  [[nodiscard]] const OwnedTensor* variable(std::int32_t key) const;
  void assign(std::int32_t key, TensorView value);
  /// Does nothing to an unassigned variable.
  void assign_zeros(std::int32_t key);
  /// Between runs: a variable, to be written in place. An unassigned one becomes zeros of `type`.
  MutableView edit(std::int32_t key, const TensorType& type);
  /// Between runs. The variable stays where it is.
  void set_to_zeros(std::int32_t key);
  /// Between runs. The variable becomes unassigned.
  void forget(std::int32_t key);

  /// Null before it is filled.
  [[nodiscard]] const HashTable* table(std::int32_t key) const;
  /// Does nothing to a table that is filled already.
  void fill_table(std::int32_t key, TensorView keys, TensorView values);

  [[nodiscard]] bool is_initialised_by(std::uint32_t graph) const {
    return initialisers_.contains(graph);
  }
  void note_initialiser(std::uint32_t graph);

  /// Frees the text of the last run of this entry graph, and gives it what keep() gets from now on.
  void start_texts(std::uint32_t graph);
  /// For operations that make strings, or read them from where they may be overwritten.
  [[nodiscard]] std::string_view keep(std::string_view text);

 private:
  /// A turn writes the copy that it did not start with, so rolling back costs a run nothing.
  struct Variable {
    [[nodiscard]] std::size_t latest() const { return turns[1] > turns[0] ? 1 : 0; }
    OwnedTensor& copy_to_write(std::uint64_t turn);

    std::array<OwnedTensor, 2> copies;
    /// When each was written. Zero is never.
    std::array<std::uint64_t, 2> turns{};
  };
  struct Table {
    HashTable contents;
    std::uint64_t turn;
  };

  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<DrawCount> draws_;
  /// Keeps a fork out of every change but the overwriting of a variable's elements.
  Mutex mutex_;
  std::uint64_t turn_ = 1;
  std::map<std::int32_t, Variable> variables_;
  std::map<std::int32_t, Table> tables_;
  /// The graphs that run only once, each with the turn in which it did.
  std::map<std::uint32_t, std::uint64_t> initialisers_;
  std::map<std::uint32_t, TextPool> texts_;
  std::uint32_t entry_graph_ = 0;
};

}  // namespace neurun::core
