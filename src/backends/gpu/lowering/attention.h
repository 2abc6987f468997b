// Attention that never stores its scores.
#pragma once

#include <vector>

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

Refusal attention_refusal(const Graph& graph, const Node& node, const Target& target);

/// The free nodes that its kernel can run as it reads: rotary embeddings, and the writing of new
/// tokens to a cache that is an output of the graph. They are in order.
std::vector<NodeId> attention_prologue(const Graph& graph, const Node& node,
                                       FunctionRef<bool(NodeId)> is_free);

Recipe lower_attention(const Lowering& lowering);

}  // namespace neurun::core::gpu
