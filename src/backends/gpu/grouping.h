#pragma once

#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace neurun::core::gpu {

/// `first`, the elementwise nodes that can be its epilogue, and after a convolution perhaps a
/// depthwise one with its own epilogue.
std::vector<NodeId> fuse_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free);

}  // namespace neurun::core::gpu
