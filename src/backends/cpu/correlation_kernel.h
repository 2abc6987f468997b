// A depthwise convolution whose weights are computed, as when a tracker looks for a template.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether the node is one, in float32 and without a multiplier.
bool is_correlation(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_correlation_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
