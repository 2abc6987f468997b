// Reductions of any kind and type, over any axes.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether the node is a Reduce or an ArgReduce that suits neither the row kernels nor the pools.
bool is_fold(const Graph& graph, const Node& node);
Refusal fold_refusal(const Graph& graph, const Node& node);
/// The Reduce that is best run with this cast from float16, and then reads that. Else kNoNode.
NodeId fold_of_halves(const Graph& graph, const Node& cast);
std::unique_ptr<const Kernel> make_fold_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
