#pragma once

#include <vector>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// A BlockMatMul and the elementwise steps that follow it. If one of those multiplies by a second
/// product of the same input, as a gated activation does, that is a member too.
struct BlockGroup {
  /// The largest around a product, of the nodes for which `is_free` holds.
  static BlockGroup around(const Graph& graph, NodeId product, FunctionRef<bool(NodeId)> is_free);
  /// In running order.
  [[nodiscard]] std::vector<NodeId> nodes() const;

  NodeId product;
  std::vector<NodeId> steps{};
  /// The second product, the multiplication by it, and the steps after that.
  NodeId factor = kNoNode;
  NodeId gating = kNoNode;
  std::vector<NodeId> later_steps{};
};

}  // namespace neurun::core::cpu
