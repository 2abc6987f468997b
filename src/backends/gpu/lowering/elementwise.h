// Elementwise operations, on their own or as the epilogue of another kernel.
#pragma once

#include <span>
#include <string>

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

/// Nodes whose outputs all have as many elements as `first`, a value that a kernel has computed.
struct Epilogue {
  ValueId first;
  std::span<const NodeId> nodes;
  /// The output of one of the nodes, if the kernel has computed that too. Its elements follow those
  /// of `first`.
  ValueId second = kOmitted;

  [[nodiscard]] ValueId last(const Graph& graph) const {
    return nodes.empty() ? first : graph.node(nodes.back()).outputs[0];
  }
  /// Such as "+add+tanh".
  [[nodiscard]] std::string name(const Graph& graph) const;
};

/// The rest of a group.
inline Epilogue epilogue_of(const Lowering& lowering) {
  return {lowering.head().outputs[0], lowering.tail()};
}

/// Writes `function(PARAMETERS, index, firsts, lasts)`, for `width` elements.
void add_epilogue(Source& source, const Lowering& lowering, const Epilogue& epilogue, Index width,
                  std::string_view function);

/// Writes `function(PARAMETERS, index, values)`, for `width` elements of an elementwise node.
void add_formula(Source& source, const Lowering& lowering, const Node& node, Index width,
                 std::string_view function);

/// Writes WIDTH, RESULT and all of library/finish.cl.
void add_finish(Source& source, const Lowering& lowering, const Epilogue& epilogue,
                const Tensor& output, Index width);

Recipe lower_elementwise(const Lowering& lowering);

}  // namespace neurun::core::gpu
