// Functions of 8 or 16 bits, computed in advance for every input.
#pragma once

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

inline bool is_plain_8_bit(const TensorType& type) {
  return is_8_bit(type.dtype) && !type.quant.per_axis;
}

/// Whether the node can be computed on every possible input in advance: it must fail on none.
bool is_total_function(const Graph& graph, const Node& node);
/// Whether the nodes from `first` to `last` lead from 8 bits to 8 bits.
bool is_table(const Graph& graph, const Node& first, const Node& last);
/// The same for one node that reads or writes quantized 16 bits.
bool is_wide_table(const Graph& graph, const Node& node);

/// The Mul of x * f(x), given f: a logistic of floats, or any function of 8 bits. Else kNoNode.
NodeId gated_product(const Graph& graph, const Node& node);

ElementwiseStep make_table_step(const Graph& graph, std::span<const NodeId> nodes,
                                const simd::Kernels& kernels);

}  // namespace neurun::core::cpu
