#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace neurun::core::gpu {

/// The nodes of the kernel that starts at `first`: any prologue, the node that decides the kernel,
/// and the elementwise nodes that can be its epilogue. After a convolution may come a depthwise one
/// with its own epilogue.
std::vector<NodeId> fuse_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free);

/// How many of those are the prologue.
std::size_t prologue_length(const Graph& graph, std::span<const NodeId> nodes);

}  // namespace neurun::core::gpu
