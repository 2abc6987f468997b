// Operations on each run of a dense tensor's last axis.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether the node is a Softmax, or a float Reduce over the last axes that has a row loop.
bool is_row_operation(const Graph& graph, const Node& node);
Refusal row_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_row_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
