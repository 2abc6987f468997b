#include "ops/nn/attention.h"

#include <algorithm>
#include <cmath>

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
  Pattern value = any();
  Pattern mask = any();
  Pattern factor = number();
  Pattern divisor = number();

  Pattern scores = only_here(matmul(query, key));
  Pattern scaled = scores | only_here((scores * factor) | (scores / divisor));
  Pattern weights = only_here(operation<ops::Softmax>(
      {scaled | only_here(scaled + mask)}, [](const ops::Softmax& op) { return !op.log; }));
  Pattern whole = matmul(weights, value);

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

bool fuse_products(Rewriter& rewriter, const Node& node, const patterns::Attention& parts) {
  const auto match = patterns::Match::of(rewriter, parts.whole, node.outputs[0]);
  if (!match) return false;
  const Graph& graph = rewriter.graph();
  const ops::Softmax softmax = *match->node(parts.weights).op.as<ops::Softmax>();
  const ValueId mask = (*match)[parts.mask];
  const Shape& scores = graph.type((*match)[parts.scores]).shape;
  // A constant side is packed once as a layer's weights, which is faster.
  const auto suits = [&](const patterns::Pattern& part) {
    const Value& operand = graph.value((*match)[part]);
    return !operand.constant && operand.type.shape.rank() == scores.rank();
  };
  if (!suits(parts.query) || !suits(parts.key) || !suits(parts.value) ||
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
  const HeadOperand query = head_operand(rewriter, (*match)[parts.query], false);
  const HeadOperand key =
      head_operand(rewriter, (*match)[parts.key], !is_transposed(match->node(parts.scores)));
  const HeadOperand value = head_operand(rewriter, (*match)[parts.value], is_transposed(node));
  rewriter.emit(ops::Attention{scale, query.axes, key.axes, value.axes},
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
