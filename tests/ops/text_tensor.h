#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/op.h"

namespace neurun::core::ops {

/// Its bytes are exactly as many as needed, so that a sanitizer sees any access past them.
struct OwnedTensor {
  explicit OwnedTensor(const TensorType& of) : type(of), bytes(of.bytes()) {}
  [[nodiscard]] TensorView view() const { return {type, bytes.data()}; }
  [[nodiscard]] MutableView edit() { return {type, bytes.data()}; }

  TensorType type;
  std::vector<std::byte> bytes;
};

/// Reads "u8[2,2]{0.5,128} 1 2 3 4": a type, a shape, a scale and a zero point, the stored values.
/// "{@0,0.5,2}" gives a scale for each index of axis 0. Too few values repeat, and none means
/// 0, 1, 2 and so on. A complex number takes two. Strings point into `text`.
OwnedTensor parse_tensor(std::string_view text);

/// Null for an omitted input.
using Operands = std::vector<std::optional<OwnedTensor>>;

/// Runs infer() and eval(). Gives nothing if an output would have more than `most_elements`.
std::optional<std::vector<OwnedTensor>> run_op(const Op& op, Operands inputs,
                                               std::vector<TensorType> outputs,
                                               std::int64_t most_elements);

}  // namespace neurun::core::ops
