#include "ops/nn/normalize.h"
#include "passes/pattern.h"
#include "passes/rules.h"

namespace neurun::core {
namespace patterns {
namespace {

/// A constant with one number, or one for each element of the last axis.
Pattern per_channel() {
  return Pattern([](Rewriter& rewriter, ValueId value) {
    const Shape& shape = rewriter.graph().type(value).shape;
    return rewriter.is_weight(value) && shape.elements() == shape.last();
  });
}

/// max(a - b, 0), as a clamp of the subtraction or as an operation after it.
Pattern excess(const Pattern& a, const Pattern& b) {
  const auto is_floored = [](const ops::Binary& op) {
    return op.kind == ops::BinaryKind::kSub && op.clamp == Clamp::relu();
  };
  return operation<ops::Binary>({a, b}, is_floored) | binary(ops::BinaryKind::kMaximum, a - b, 0);
}

struct Norms {
  Pattern x = any();
  Pattern epsilon = number();
  Pattern scale = per_channel();
  Pattern shift = per_channel();

  /// value / sqrt(power + epsilon), perhaps with the scale folded into the factor.
  [[nodiscard]] Pattern standardized(const Pattern& value, const Pattern& power) const {
    const Pattern root = rsqrt(power + epsilon);
    return (value * (root | (root * scale))) |
           (value / unary(ops::UnaryKind::kSqrt, power + epsilon));
  }

  Pattern mean = row_mean(x);
  Pattern centred = x - mean;
  // Some converters subtract the mean once for the variance, and again for the result.
  Pattern deviations =
      row_mean(square(x - mean) | binary(ops::BinaryKind::kSquaredDifference, x, mean) |
               binary(ops::BinaryKind::kSquaredDifference, mean, x));
  // TensorFlow corrects for the rounding of the mean.
  Pattern rounding = square(row_mean(x - mean));
  Pattern variance = deviations | (deviations - rounding) | excess(deviations, rounding);
  Pattern inverse = rsqrt(variance + epsilon);
  Pattern factor = inverse | (inverse * scale);
  Pattern layer_norm =
      Pattern::one_of({standardized(centred, variance), x * factor + (shift - mean * factor),
                       x * factor - mean * factor});
  Pattern rms_norm = standardized(x, row_mean(square(x)));

  Pattern norm = only_here(operation<ops::LayerNorm>({x}) | operation<ops::RmsNorm>({x}));
  Pattern with_terms = (norm * scale) | (norm + shift);
};

}  // namespace
}  // namespace patterns

bool fuse_norm(Rewriter& rewriter, const Node& node) {
  using patterns::Match;
  if (!node.op.is<ops::Binary>()) return false;
  static const patterns::Norms norms;
  const ValueId result = node.outputs[0];
  const TensorType out = rewriter.type(result);
  // A constant must not widen the input.
  const auto keeps_shape = [&](const std::optional<Match>& match) {
    return match && rewriter.type((*match)[norms.x]).shape == out.shape;
  };

  if (const auto match = Match::of(rewriter, norms.layer_norm, result); keeps_shape(match)) {
    rewriter.emit(ops::LayerNorm{match->number(norms.epsilon)},
                  {(*match)[norms.x], (*match)[norms.scale], (*match)[norms.shift]}, out);
    return true;
  }
  if (const auto match = Match::of(rewriter, norms.rms_norm, result); keeps_shape(match)) {
    rewriter.emit(ops::RmsNorm{match->number(norms.epsilon)},
                  {(*match)[norms.x], (*match)[norms.scale]}, out);
    return true;
  }

  const auto match = Match::of(rewriter, norms.with_terms, result);
  if (!keeps_shape(match)) return false;
  Node norm = match->node(norms.norm);
  const bool is_shift = (*match)[norms.shift] != kOmitted;
  const std::size_t place = is_shift ? 2 : 1;
  while (norm.inputs.back() == kOmitted) norm.inputs.pop_back();
  if (norm.inputs.size() > place || (is_shift && norm.op.is<ops::RmsNorm>())) return false;
  norm.inputs.resize(place, kOmitted);
  norm.inputs.push_back((*match)[is_shift ? norms.shift : norms.scale]);
  rewriter.emit(norm.op, norm.inputs, out);
  return true;
}

}  // namespace neurun::core
