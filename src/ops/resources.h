#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/view.h"

namespace neurun::core {

/// Owns the text of string elements. It forgets none, since any tensor may still point at it.
class TextPool {
 public:
  [[nodiscard]] std::string_view keep(std::string_view text) { return *texts_.emplace(text).first; }

 private:
  std::set<std::string> texts_;
};

/// A copy of a tensor that owns everything it refers to, the text of its strings included.
class OwnedTensor {
 public:
  OwnedTensor() = default;
  OwnedTensor(OwnedTensor&&) = default;
  OwnedTensor& operator=(OwnedTensor&&) = default;

  /// Allocates only to grow, and for strings.
  void assign(TensorView tensor);
  [[nodiscard]] TensorView view() const { return {type_, bytes_.data()}; }

 private:
  TensorType type_{.shape = {0}};
  std::vector<std::byte> bytes_;
  TextPool texts_;
};

/// A map that is filled once. Keys are integers or strings.
class HashTable {
 public:
  /// Both have as many elements. Of equal keys the first counts.
  HashTable(TensorView keys, TensorView values);

  [[nodiscard]] TensorView keys() const { return keys_.view(); }
  [[nodiscard]] TensorView values() const { return values_.view(); }
  /// The number of distinct keys.
  [[nodiscard]] std::size_t size() const { return order_.size(); }
  /// Where in values() to find the value of element `index` of `keys`, which has this table's type.
  [[nodiscard]] std::optional<std::size_t> find(TensorView keys, std::size_t index) const;

 private:
  OwnedTensor keys_;
  OwnedTensor values_;
  std::vector<std::size_t> order_;  ///< The positions of the distinct keys, sorted by key.
};

/// What stateful operations keep from one run of an execution to the next. A handle to a resource
/// is an int32 tensor of one element, which holds its key.
class Resources {
 public:
  void clear() { *this = {}; }

  std::map<std::int32_t, OwnedTensor> variables;
  std::map<std::int32_t, HashTable> tables;
  TextPool texts;  ///< For operations that make new strings.
};

}  // namespace neurun::core
