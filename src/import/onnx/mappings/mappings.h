// The operators that files can use, in families. Each family has a file here.
#pragma once

#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/operator.h"

namespace neurun::core::onnx {

inline constexpr std::string_view kMicrosoft = "com.microsoft";

/// It serves every version of the operator.
struct Mapping {
  std::string_view name;
  void (*build)(Operator& op);
  std::string_view domain{};
};

std::span<const Mapping> attention_mappings();

std::span<const Mapping> bit_mappings();

std::span<const Mapping> block_product_mappings();

std::span<const Mapping> control_mappings();

std::span<const Mapping> convolution_mappings();

std::span<const Mapping> detection_mappings();

std::span<const Mapping> einsum_mappings();

std::span<const Mapping> elementwise_mappings();

std::span<const Mapping> group_query_mappings();

std::span<const Mapping> indexing_mappings();

std::span<const Mapping> microsoft_mappings();

std::span<const Mapping> integer_product_mappings();

std::span<const Mapping> movement_mappings();

std::span<const Mapping> normalization_mappings();

std::span<const Mapping> ordering_mappings();

std::span<const Mapping> pooling_mappings();

std::span<const Mapping> random_mappings();

std::span<const Mapping> quantization_mappings();

std::span<const Mapping> recurrent_mappings();

std::span<const Mapping> reduction_mappings();

std::span<const Mapping> resizing_mappings();

std::span<const Mapping> sampling_mappings();

std::span<const Mapping> sequence_mappings();

std::span<const Mapping> signal_mappings();

/// A Gemm with the node's inputs and attributes.
Tensor gemm(Operator& op);

/// Null if no family has the operator.
const Mapping* find_mapping(std::string_view domain, std::string_view name);

}  // namespace neurun::core::onnx
