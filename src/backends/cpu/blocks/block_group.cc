#include "backends/cpu/blocks/block_group.h"

#include <algorithm>

#include "backends/cpu/grouping.h"
#include "ops/math/binary.h"
#include "ops/nn/block_weights.h"

namespace neurun::core::cpu {
namespace {

/// Whether one prepared input serves both products, and their results have one shape.
bool are_twins(const Graph& graph, const Node& first, const Node& second) {
  const auto* a = first.op.as<ops::BlockMatMul>();
  const auto* b = second.op.as<ops::BlockMatMul>();
  return b != nullptr && first.inputs[0] == second.inputs[0] && a->format == b->format &&
         a->hybrid == b->hybrid && a->hybrid_by_block == b->hybrid_by_block &&
         graph.type(first.outputs[0]).shape == graph.type(second.outputs[0]).shape;
}

/// The product by which a step multiplies `held`, or kNoNode.
NodeId factor_of(const Graph& graph, const Node& product, ValueId held, const Node& step) {
  const auto* binary = step.op.as<ops::Binary>();
  if (binary == nullptr || binary->kind != ops::BinaryKind::kMul || !binary->clamp.is_none()) {
    return kNoNode;
  }
  const ValueId other = step.inputs[step.inputs[0] == held ? 1 : 0];
  const NodeId factor = graph.producer(other);
  const bool fits = factor != kNoNode && graph.sole_user(other) != kNoNode &&
                    are_twins(graph, product, graph.node(factor));
  return fits ? factor : kNoNode;
}

BlockGroup grow_block_group(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free) {
  constexpr int kMostSteps = 16;
  BlockGroup group{first};
  const Node& product = graph.node(first);
  ValueId held = product.outputs[0];
  for (int count = 0; count < kMostSteps; ++count) {
    const std::vector<NodeId> step = step_after(graph, held, is_free);
    if (step.empty()) break;
    const ValueId result = graph.node(step.back()).outputs[0];
    if (graph.type(result).dtype != DType::kFloat32 ||
        graph.type(result).shape != graph.type(held).shape) {
      break;
    }
    const NodeId factor = factor_of(graph, product, held, graph.node(step.front()));
    if (group.factor == kNoNode && factor != kNoNode && is_free(factor)) {
      group.factor = factor;
      group.gating = step.front();
    } else {
      std::vector<NodeId>& steps = group.factor == kNoNode ? group.steps : group.later_steps;
      steps.insert(steps.end(), step.begin(), step.end());
    }
    held = result;
  }
  return group;
}

}  // namespace

BlockGroup BlockGroup::around(const Graph& graph, NodeId product,
                              FunctionRef<bool(NodeId)> is_free) {
  BlockGroup own = grow_block_group(graph, product, is_free);
  if (own.factor != kNoNode) return own;
  // It may itself be the factor of a product that comes later.
  for (const NodeId other : graph.users(graph.node(product).inputs[0])) {
    if (other == product || !is_free(other)) continue;
    if (!are_twins(graph, graph.node(product), graph.node(other))) continue;
    BlockGroup gated = grow_block_group(graph, other, is_free);
    if (gated.factor == product) return gated;
  }
  return own;
}

std::vector<NodeId> BlockGroup::nodes() const {
  std::vector<NodeId> all = steps;
  all.push_back(product);
  if (factor != kNoNode) all.insert(all.end(), {factor, gating});
  all.insert(all.end(), later_steps.begin(), later_steps.end());
  std::ranges::sort(all);
  return all;
}

}  // namespace neurun::core::cpu
