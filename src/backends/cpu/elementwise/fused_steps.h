// Runs of nodes that one loop computes, with the same roundings: float32 arithmetic between casts
// from and to float16, conversions that are spelled out, and x * number + number.
#pragma once

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

/// Whether it casts float16 to float32.
bool widens_halves(const Graph& graph, const Node& node);

/// Just `first` if no such run starts there.
std::vector<NodeId> fused_step_from(const Graph& graph, NodeId first,
                                    FunctionRef<bool(NodeId)> is_free);

/// For several nodes that fused_step_from() gave.
ElementwiseStep make_fused_step(const Graph& graph, std::span<const NodeId> nodes,
                                const simd::Kernels& kernels);

}  // namespace neurun::core::cpu
