// The operators that files can use, in families. Each family has a file, rows_<family>.cc.
#pragma once

#include <span>
#include <string_view>

#include "import/tflite/operator.h"

namespace neurun::core::tflite {

std::span<const Row> control_rows();
std::span<const Row> elementwise_rows();
std::span<const Row> layer_rows();
std::span<const Row> recurrent_rows();
std::span<const Row> state_rows();
std::span<const Row> task_rows();
std::span<const Row> tensor_rows();

/// Null if no family has the operator.
const Row* find_row(std::string_view name, bool custom);

}  // namespace neurun::core::tflite
