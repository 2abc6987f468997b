// The operators that files can use, in families. Each family has a file here.
#pragma once

#include <span>
#include <string_view>

#include "import/tflite/operator.h"

namespace neurun::core::tflite {

std::span<const Mapping> control_mappings();
std::span<const Mapping> elementwise_mappings();
std::span<const Mapping> layer_mappings();
std::span<const Mapping> quantizer_mappings();
std::span<const Mapping> recurrent_mappings();
std::span<const Mapping> stablehlo_mappings();
std::span<const Mapping> state_mappings();
std::span<const Mapping> task_mappings();
std::span<const Mapping> tensor_mappings();

/// Null if no family has the operator.
const Mapping* find_mapping(std::string_view name, bool custom);

}  // namespace neurun::core::tflite
