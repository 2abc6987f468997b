#include <algorithm>

#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "passes/fusions/steps_back.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// Whether a layer makes the value, and so can add the other term as it stores its sums.
bool comes_from_layer(const Rewriter& rewriter, ValueId value) {
  const Node* maker = maker_of(rewriter, value);
  return maker != nullptr && rewriter.graph().sole_user(value) != kNoNode &&
         (maker->op.is<ops::FullyConnected>() || maker->op.is<ops::Conv2D>());
}

/// The node that can stand for a norm and the sum that it reads.
std::optional<Node> norm_of_sum(Rewriter& rewriter, const Node& norm) {
  const auto* layer = norm.op.as<ops::LayerNorm>();
  const auto* rms = norm.op.as<ops::RmsNorm>();
  if ((layer == nullptr && rms == nullptr) || maker_of(rewriter, norm.outputs[0]) == nullptr) {
    return std::nullopt;
  }
  const Node* sum = maker_of(rewriter, norm.inputs[0]);
  const std::span<const ValueId> terms = std::span(norm.inputs).subspan(1);
  if (!is_binary(rewriter, sum, ops::BinaryKind::kAdd) ||
      std::ranges::any_of(sum->inputs,
                          [&](ValueId id) { return comes_from_layer(rewriter, id); }) ||
      !std::ranges::all_of(terms,
                           [&](ValueId id) { return id == kOmitted || rewriter.is_weight(id); }) ||
      !have_same_shape(rewriter, sum->inputs[0], sum->inputs[1])) {
    return std::nullopt;
  }
  Node both{ops::NormOfSum{layer != nullptr, layer != nullptr ? layer->epsilon : rms->epsilon},
            sum->inputs,
            {norm.outputs[0], norm.inputs[0]},
            norm.origin};
  both.inputs.insert(both.inputs.end(), terms.begin(), terms.end());
  return both;
}

}  // namespace

void fuse_residuals(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.node_ids()) {
    const std::optional<Node> both = norm_of_sum(rewriter, graph.node(id));
    if (!both) continue;
    const Node norm = graph.node(id);
    const NodeId slot = graph.producer(norm.inputs[0]);
    const Node sum = graph.node(slot);
    graph.remove_node(id);
    graph.replace_node(slot, *both);
    if (!rewriter.is_refused(slot)) continue;
    graph.replace_node(slot, sum);
    graph.replace_node(id, norm);
  }
}

}  // namespace neurun::core
