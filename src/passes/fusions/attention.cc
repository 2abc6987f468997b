// Two products with a softmax between them. Converters put factors, masks and reshapes around that
// in every order, so this follows the chain back rather than matching fixed patterns.
#include "ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/math/compare.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/rearrange.h"
#include "passes/fusions/head_operands.h"
#include "passes/fusions/score_steps.h"
#include "passes/fusions/steps_back.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

ValueId behind_own_reshapes(const Rewriter& rewriter, ValueId value) {
  while (is_reshape(rewriter, maker_for_one(rewriter, value))) {
    value = maker_of(rewriter, value)->inputs[0];
  }
  return value;
}

/// The x of select(x != x, 0, x), which PyTorch writes after a softmax, if nothing else reads it.
ValueId guarded_against_nan(Rewriter& rewriter, ValueId value) {
  const Graph& graph = rewriter.graph();
  const Node* select = maker_for_one(rewriter, value);
  if (select == nullptr || !select->op.is<ops::Select>() ||
      graph.producer(select->inputs[0]) == kNoNode) {
    return kOmitted;
  }
  const Node& test = graph.node(graph.producer(select->inputs[0]));
  const auto* compare = test.op.as<ops::Compare>();
  const ValueId x = select->inputs[2];
  const bool is_guard = compare != nullptr && compare->kind == ops::CompareKind::kNotEqual &&
                        test.inputs == std::vector{x, x} && graph.users(x).size() == 3 &&
                        !graph.is_output(x) && graph.type(x) == graph.type(value) &&
                        single_number(rewriter, select->inputs[1]) == 0 &&
                        rewriter.fixed(select->inputs[1]);
  return is_guard ? x : kOmitted;
}

/// The queries as they were before batches and heads became one axis, or else kOmitted.
ValueId queries_by_head(Rewriter& rewriter, ValueId queries) {
  const Node* node = maker_of(rewriter, queries);
  if (const std::optional<Scaling> scaling = scaling_of(rewriter, node)) {
    node = maker_of(rewriter, scaling->operand);
  }
  const bool is_flattened = is_reshape(rewriter, node) &&
                            holds_for_shapes(rewriter, {queries, node->inputs[0]}, [](auto of) {
                              return of[0].rank() == 3 && of[1].rank() == 4 &&
                                     of[0][1] == of[1][2] && of[0][2] == of[1][3];
                            });
  return is_flattened ? node->inputs[0] : kOmitted;
}

/// Follows the weights back through the softmax to the first product, and sets what that tells of
/// `op`.
bool trace_weights(Rewriter& rewriter, ValueId weights, ScoreSteps& steps, ops::Attention& op) {
  const ValueId shares = behind_own_reshapes(rewriter, weights);
  const Node* weigher = maker_for_one(rewriter, shares);
  const Node* zeroing = nullptr;
  if (const ValueId guarded = guarded_against_nan(rewriter, shares); guarded != kOmitted) {
    op.zeroed = ops::ZeroedQueries::kAllNan;
    weigher = maker_of(rewriter, guarded);
  } else if (weigher != nullptr && weigher->op.is<ops::Select>()) {
    op.zeroed = ops::ZeroedQueries::kBlind;
    zeroing = weigher;
    weigher = maker_for_one(rewriter,
                            zeroing->inputs[single_number(rewriter, zeroing->inputs[1]) ? 2 : 1]);
  }
  const auto* softmax = weigher != nullptr ? weigher->op.as<ops::Softmax>() : nullptr;
  if (softmax == nullptr || softmax->log) return false;
  const int rank = rewriter.type(weigher->inputs[0]).shape.rank();
  return rank >= 2 && resolve_axis(softmax->axis, rank) == rank - 1 &&
         steps.trace(weigher->inputs[0]) &&
         (zeroing == nullptr || steps.hides_what_is_zeroed(*zeroing)) &&
         steps.describe(softmax->beta, op) && steps.fit(weights);
}

/// The queries, the keys and the values, for the node that makes the second product.
std::array<ProductOperand, 3> operands_around(Rewriter& rewriter, const ScoreSteps& steps,
                                              const Node& second) {
  using enum ProductOperand::Role;
  const Node& first = rewriter.graph().node(rewriter.graph().producer(steps.multiplied()));
  const bool is_right_turned = !first.op.as<ops::BatchMatMul>()->transpose_b;
  const std::size_t query = steps.multiplied() == steps.products() ? 0 : 1;
  ValueId frame = steps.frame();
  if (frame == steps.multiplied()) {
    const ValueId by_head = queries_by_head(rewriter, first.inputs[0]);
    if (by_head != kOmitted) frame = by_head;
  }
  const auto unless_framed = [&](ValueId scores) {
    return frame == steps.frame() && have_same_shape(rewriter, scores, frame) ? kOmitted : scores;
  };
  const ValueId products = unless_framed(steps.products());
  return {{{kQuery, first.inputs[query], query == 1 && is_right_turned, frame, products},
           {kKey, first.inputs[1 - query], query == 0 && is_right_turned, frame, products},
           {kValue, second.inputs[1], second.op.as<ops::BatchMatMul>()->transpose_b, frame,
            unless_framed(second.inputs[0])}}};
}

bool fuse_products(Rewriter& rewriter, const Node& node) {
  ScoreSteps steps(rewriter);
  ops::Attention op;
  if (!is_product_of_activations(rewriter.graph(), node) ||
      maker_of(rewriter, node.outputs[0]) == nullptr ||
      !trace_weights(rewriter, node.inputs[0], steps, op)) {
    return false;
  }
  std::array<ProductOperand, 3> operands = operands_around(rewriter, steps, node);
  if (!std::ranges::all_of(operands,
                           [&](const auto& each) { return fits_frame(rewriter, each); })) {
    return false;
  }
  if (ValueId& turned = operands[0].value; std::exchange(operands[0].is_turned, false)) {
    const int rank = rewriter.type(turned).shape.rank();
    turned = rewriter.move_with(ops::Transpose{}, turned,
                                ops::head_order(ops::HeadAxes::kDepthFirst, rank));
  }
  const HeadOperand query = head_operand(rewriter, operands[0], op.scale);
  const HeadOperand key = head_operand(rewriter, operands[1], op.scale);
  const HeadOperand value = head_operand(rewriter, operands[2], op.scale);
  op.query = query.axes;
  op.key = key.axes;
  op.value = value.axes;
  const ValueId mask = steps.emit_mask(op.zeroed == ops::ZeroedQueries::kBlind);
  const ValueId result = rewriter.emit(op, {query.value, key.value, value.value, mask},
                                       rewriter.type(node.outputs[0]));
  if (operands[2].product != kOmitted) {
    rewriter.reshape_to(result, rewriter.shape_of(rewriter.old_output()));
  }
  return true;
}

bool absorb_transpose(Rewriter& rewriter, const Node& node) {
  const ValueId fused = behind_own_reshapes(rewriter, node.inputs[0]);
  const Node* maker = maker_for_one(rewriter, fused);
  if (maker == nullptr || !maker->op.is<ops::Attention>() || rewriter.is_pinned(node)) return false;
  const Node before = *maker;
  const TensorType out = rewriter.type(node.outputs[0]);
  ops::Attention op = *before.op.as<ops::Attention>();
  if (op.output != ops::HeadAxes::kHeadsFirst || out.shape.rank() < 3 ||
      transpose_order(rewriter, rewriter.graph().producer(node.outputs[0])) !=
          ops::head_order(ops::HeadAxes::kTokensFirst, out.shape.rank()) ||
      !have_same_shape(rewriter, fused, node.inputs[0])) {
    return false;
  }
  op.output = ops::HeadAxes::kTokensFirst;
  rewriter.emit(op, before.inputs, out);
  return true;
}

}  // namespace

bool fuse_attention(Rewriter& rewriter, const Node& node) {
  return node.op.is<ops::Transpose>() ? absorb_transpose(rewriter, node)
                                      : fuse_products(rewriter, node);
}

}  // namespace neurun::core
