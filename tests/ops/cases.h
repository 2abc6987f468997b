// Tables of one operation each, with results that were worked out without neurun.
#pragma once

#include <string_view>
#include <vector>

#include "ops/op.h"

namespace neurun::core::ops {

/// Tensors are written as parse_tensor() reads them, and "-" is an omitted input.
struct Case {
  std::string_view name;
  Op op;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  /// If not empty, the operation must fail with this in its message.
  std::string_view refusal{};
};

std::vector<Case> layer_cases();
std::vector<Case> block_cases();
std::vector<Case> image_cases();
std::vector<Case> sampling_cases();
std::vector<Case> arithmetic_cases();
std::vector<Case> reduction_cases();
std::vector<Case> movement_cases();
std::vector<Case> indexing_cases();

}  // namespace neurun::core::ops
