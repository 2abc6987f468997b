// Which nodes the elementwise loops can run, and how.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether each output element depends only on the inputs' elements at its own place.
bool is_elementwise(const Op& op);

/// For an elementwise node.
Refusal elementwise_refusal(const Graph& graph, const Node& node);

/// The nodes from `first` on that one loop computes. That is more than one where a run of
/// functions leads from 8 bits to 8 bits, and so is a table, for x * f(x), and as in
/// fused_steps.h.
std::vector<NodeId> step_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free);

/// One loop, its numbers and what it reads.
struct ElementwiseStep {
  simd::ElementwiseLoop loop = nullptr;
  /// For the operands the other way round. Null where the first never repeats.
  simd::ElementwiseLoop reversed_loop = nullptr;
  simd::ElementwiseParams params{};
  ValueId a = kOmitted;
  ValueId b = kOmitted;
  std::vector<std::uint8_t> table{};
};

/// For a Unary or a Binary of floats, from either table of loops.
ElementwiseStep make_float_step(const Graph& graph, const Node& node,
                                const simd::FloatUnaryLoops& unary_loops,
                                const simd::FloatBinaryLoops& binary_loops);

/// For nodes that step_from() gave.
ElementwiseStep make_step(const Graph& graph, std::span<const NodeId> nodes,
                          const simd::Kernels& kernels);

}  // namespace neurun::core::cpu
