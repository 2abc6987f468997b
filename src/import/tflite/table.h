// FlatBuffers tables, read by slot. Every access goes through the FlatBuffers verifier first, so
// only the parts of a file that are used get checked or read.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/storage.h"

namespace neurun::core::tflite {

class Table;

/// A file that starts with a FlatBuffer. It outlives its tables.
class FlatFile {
 public:
  explicit FlatFile(SharedBytes bytes);

  [[nodiscard]] const SharedBytes& bytes() const { return bytes_; }
  [[nodiscard]] Table root() const;

  /// Where its bytes lie. Each must be fetched before it is read.
  [[nodiscard]] const std::byte* start() const { return start_; }
  /// As much of the range as lies inside the file.
  void fetch(std::int64_t position, std::size_t size) const;
  void fetch(const std::byte* address, std::size_t size) const { fetch(address - start_, size); }

  /// Counts bytes that are copied out of the file. Offsets can name the same bytes again and again,
  /// so without a bound a small file could cost any amount of time and memory.
  void charge(std::size_t size) const;

 private:
  SharedBytes bytes_;
  const std::byte* start_;
  mutable std::size_t allowance_;
};

/// A field's slot is its position in the schema's table, from 0; a union takes two, its type and
/// its value. A field that is absent, and every field of an absent table, reads as its default or
/// as empty. A field that lies outside the file refuses the model.
class Table {
 public:
  using Slots = std::bitset<32>;

  /// An absent table.
  Table() = default;

  [[nodiscard]] bool is_present() const { return file_ != nullptr; }
  [[nodiscard]] bool has(int slot) const { return field(slot, 1) != nullptr; }

  template <class T>
    requires(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>)
  [[nodiscard]] T scalar(int slot, T value = {}) const {
    if (const std::byte* stored = field(slot, sizeof(T))) std::memcpy(&value, stored, sizeof(T));
    return value;
  }
  [[nodiscard]] std::int32_t integer(int slot, std::int32_t fallback = 0) const {
    return scalar(slot, fallback);
  }
  [[nodiscard]] float real(int slot) const { return scalar<float>(slot); }
  /// An enum of one byte, or a union's type.
  [[nodiscard]] std::uint8_t choice(int slot) const { return scalar<std::uint8_t>(slot); }
  [[nodiscard]] bool flag(int slot, bool fallback = false) const {
    return scalar<std::uint8_t>(slot, fallback ? 1 : 0) != 0;
  }

  /// A copy, since the file need not align the elements.
  template <class T>
  [[nodiscard]] std::vector<T> vector(int slot) const {
    const std::span<const std::byte> stored = charged_elements(slot, sizeof(T));
    std::vector<T> copy(stored.size() / sizeof(T));
    if (!copy.empty()) std::memcpy(copy.data(), stored.data(), stored.size());
    return copy;
  }
  [[nodiscard]] std::string_view string(int slot) const;
  /// A vector of bytes, neither copied nor read.
  [[nodiscard]] SharedBytes blob(int slot) const;
  [[nodiscard]] Table table(int slot) const;
  [[nodiscard]] std::vector<Table> tables(int slot) const;
  /// The length of a vector.
  [[nodiscard]] std::size_t count(int slot) const { return elements(slot, 1).size(); }

  /// The same table, which notes in `read` each slot that is asked for.
  [[nodiscard]] Table noting_reads(Slots& read) const;
  /// Counts fields as read, because they cannot change a result.
  void pass_over(std::initializer_list<int> slots) const;
  /// The first field that is stored, of those from `first` on.
  [[nodiscard]] std::optional<int> stored_from(int first) const;
  /// Throws if a field from `known` on is stored. `name` is the schema's for the table.
  void refuse_later_fields(int known, std::string_view name) const;

 private:
  friend class FlatFile;
  /// The table that the offset stored at `offset` leads to.
  Table(const FlatFile& file, const std::byte* offset);

  [[nodiscard]] const std::byte* field(int slot, std::size_t size) const;
  [[nodiscard]] std::span<const std::byte> elements(int slot, std::size_t size) const;
  [[nodiscard]] std::span<const std::byte> charged_elements(int slot, std::size_t size) const;

  const FlatFile* file_ = nullptr;
  const std::byte* start_ = nullptr;
  Slots* read_ = nullptr;
};

}  // namespace neurun::core::tflite
