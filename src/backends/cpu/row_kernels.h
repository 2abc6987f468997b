// Operations on each run of a dense tensor's last axis.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

using ArgReduceLoop = void (*)(const simd::ArgBlock&);
/// For an ArgReduce with so many elements along the last axis.
ArgReduceLoop arg_reduce_loop(const Lowering& lowering, const Node& node, Index channels);
/// For one that is no fold.
Refusal arg_reduce_refusal(const Graph& graph, const Node& node);

/// Whether the node is a Softmax, an 8-bit L2Normalize, a Reduce over the last axes that has a row
/// loop, or an ArgReduce along an axis other than the last.
bool is_row_operation(const Graph& graph, const Node& node);
Refusal row_refusal(const Graph& graph, const Node& node);
/// This cast from float16, the Softmax that reads it, and the cast back, if one loop does all
/// three. Else empty.
std::vector<NodeId> softmax_of_halves(const Graph& graph, NodeId cast);
/// For those too.
std::unique_ptr<const Kernel> make_row_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
