// Reductions, softmax and normalizations: whatever works along lines of a tensor.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

/// That includes a pool over whole images.
bool is_line_operation(const Graph& graph, const Node& node);
Refusal line_refusal(const Graph& graph, const Node& node, const Target& target);
Recipe lower_lines(const Lowering& lowering);

}  // namespace neurun::core::gpu
