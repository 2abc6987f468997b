#include "ops/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "ops/math/compare.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/rearrange.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace neurun::core {
namespace patterns {
namespace {

Pattern matmul(const Pattern& a, const Pattern& b) {
  return operation<ops::BatchMatMul>({a, b},
                                     [](const ops::BatchMatMul& op) { return !op.transpose_a; });
}

struct Attention {
  Pattern query = any();
  Pattern key = any();
  Pattern mask = any();
  Pattern factor = number();
  Pattern divisor = number();

  Pattern scores = only_here(matmul(query, key));
  Pattern scaled = scores | only_here((scores * factor) | (scores / divisor));
  Pattern weights = operation<ops::Softmax>({scaled | only_here(scaled + mask)},
                                            [](const ops::Softmax& op) { return !op.log; });

  Pattern unscaled = any();
  Pattern operand = only_here(unscaled * factor);

  Pattern fused = only_here(operation<ops::Attention>({query}));
  Pattern transposed = operation<ops::Transpose>({fused});
};

}  // namespace
}  // namespace patterns

namespace {

using ops::HeadAxes;

struct HeadOperand {
  ValueId value;
  HeadAxes axes;
};

/// Looks through a transpose, if the operation can read what lies behind it.
HeadOperand head_operand(Rewriter& rewriter, ValueId value, bool is_depth_first) {
  const Graph& graph = rewriter.graph();
  const NodeId maker = graph.producer(value);
  if (std::optional<Integers> order = transpose_order(rewriter, maker);
      order && !rewriter.is_pinned(graph.node(maker))) {
    if (is_depth_first) std::swap(order->back(), order->end()[-2]);
    const int rank = graph.type(value).shape.rank();
    for (const HeadAxes axes : {HeadAxes::kHeadsFirst, HeadAxes::kTokensFirst}) {
      if (*order == ops::head_order(axes, rank)) return {graph.node(maker).inputs[0], axes};
    }
  }
  return {value, is_depth_first ? HeadAxes::kDepthFirst : HeadAxes::kHeadsFirst};
}

/// The x of select(x != x, 0, x), which PyTorch writes after a softmax, if nothing else reads it.
ValueId guarded_against_nan(Rewriter& rewriter, ValueId value) {
  const Graph& graph = rewriter.graph();
  if (graph.producer(value) == kNoNode) return kOmitted;
  const Node& select = graph.node(graph.producer(value));
  if (!select.op.is<ops::Select>() || graph.producer(select.inputs[0]) == kNoNode) return kOmitted;
  const Node& test = graph.node(graph.producer(select.inputs[0]));
  const auto* compare = test.op.as<ops::Compare>();
  const ValueId x = select.inputs[2];
  const bool is_guard = compare != nullptr && compare->kind == ops::CompareKind::kNotEqual &&
                        test.inputs == std::vector{x, x} && graph.users(x).size() == 3 &&
                        !graph.is_output(x) && graph.type(x) == graph.type(value) &&
                        patterns::Match::of(rewriter, 0, select.inputs[1]);
  return is_guard ? x : kOmitted;
}

/// Takes a factor of the queries or of the keys into the scale.
void absorb_factor(Rewriter& rewriter, const patterns::Attention& parts, ValueId& operand,
                   float& scale) {
  const auto match = patterns::Match::of(rewriter, parts.operand, operand);
  if (!match || !rewriter.is_weight((*match)[parts.factor])) return;
  const float product = scale * match->number(parts.factor);
  if (std::isnormal(product) && product > 0 &&
      rewriter.type((*match)[parts.unscaled]) == rewriter.type(operand)) {
    scale = product;
    operand = (*match)[parts.unscaled];
  }
}

bool fuse_products(Rewriter& rewriter, const Node& node, const patterns::Attention& parts) {
  const Graph& graph = rewriter.graph();
  if (node.op.as<ops::BatchMatMul>()->transpose_a || rewriter.is_pinned(node) ||
      graph.sole_user(node.inputs[0]) == kNoNode ||
      graph.type(node.inputs[1]).dtype != DType::kFloat32) {
    return false;
  }
  const ValueId guarded = guarded_against_nan(rewriter, node.inputs[0]);
  const auto match =
      patterns::Match::of(rewriter, parts.weights, guarded != kOmitted ? guarded : node.inputs[0]);
  if (!match) return false;
  const ops::Softmax softmax = *match->node(parts.weights).op.as<ops::Softmax>();
  const ValueId mask = (*match)[parts.mask];
  const Shape& scores = graph.type((*match)[parts.scores]).shape;
  // A constant side is packed once as a layer's weights, which is faster.
  const auto suits = [&](ValueId id) {
    const Value& operand = graph.value(id);
    return !operand.constant && operand.type.shape.rank() == scores.rank();
  };
  if (!suits((*match)[parts.query]) || !suits((*match)[parts.key]) || !suits(node.inputs[1]) ||
      graph.type((*match)[parts.weights]).shape != scores ||
      resolve_axis(softmax.axis, scores.rank()) != scores.rank() - 1 ||
      (mask != kOmitted && softmax.beta != 1)) {
    return false;
  }
  float scale = softmax.beta;
  if ((*match)[parts.factor] != kOmitted) scale *= match->number(parts.factor);
  if ((*match)[parts.divisor] != kOmitted) scale /= match->number(parts.divisor);
  if (!std::isnormal(scale) || scale < 0) return false;

  const auto is_transposed = [](const Node& product) {
    return product.op.as<ops::BatchMatMul>()->transpose_b;
  };
  HeadOperand query = head_operand(rewriter, (*match)[parts.query], false);
  HeadOperand key =
      head_operand(rewriter, (*match)[parts.key], !is_transposed(match->node(parts.scores)));
  const HeadOperand value = head_operand(rewriter, node.inputs[1], is_transposed(node));
  absorb_factor(rewriter, parts, query.value, scale);
  absorb_factor(rewriter, parts, key.value, scale);
  rewriter.emit(
      ops::Attention{scale, query.axes, key.axes, value.axes, HeadAxes::kHeadsFirst,
                     guarded != kOmitted ? ops::ZeroedQueries::kAllNan : ops::ZeroedQueries::kNone},
      {query.value, key.value, value.value, mask}, rewriter.type(node.outputs[0]));
  return true;
}

bool absorb_transpose(Rewriter& rewriter, const Node& node, const patterns::Attention& parts) {
  const auto match = patterns::Match::of(rewriter, parts.transposed, node.outputs[0]);
  if (!match) return false;
  const Node before = match->node(parts.fused);
  const TensorType out = rewriter.type(node.outputs[0]);
  ops::Attention op = *before.op.as<ops::Attention>();
  if (op.output != HeadAxes::kHeadsFirst || out.shape.rank() < 3 ||
      transpose_order(rewriter, rewriter.graph().producer(node.outputs[0])) !=
          ops::head_order(HeadAxes::kTokensFirst, out.shape.rank())) {
    return false;
  }
  op.output = HeadAxes::kTokensFirst;
  rewriter.emit(op, before.inputs, out);
  return true;
}

}  // namespace

bool fuse_attention(Rewriter& rewriter, const Node& node) {
  const bool is_product = node.op.is<ops::BatchMatMul>();
  if (!is_product && !node.op.is<ops::Transpose>()) return false;
  static const patterns::Attention parts;
  return is_product ? fuse_products(rewriter, node, parts)
                    : absorb_transpose(rewriter, node, parts);
}

}  // namespace neurun::core
