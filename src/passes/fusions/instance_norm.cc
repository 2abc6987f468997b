#include <algorithm>

#include "ops/math/reduce.h"
#include "ops/nn/normalize.h"
#include "passes/pattern.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace patterns {
namespace {

/// Along all axes between the first and the last, which it keeps.
Pattern pixel_mean(const Pattern& x) {
  const auto is_pixel_mean = [](Rewriter& rewriter, ValueId value) {
    const Graph& graph = rewriter.graph();
    const Node& node = graph.node(graph.producer(value));
    const auto* reduce = node.op.as<ops::Reduce>();
    const Shape& shape = graph.type(value).shape;
    if (reduce == nullptr || reduce->kind != ops::ReduceKind::kMean || !reduce->keep_dims ||
        node.inputs.size() < 2 || shape.rank() < 3 || shape.product(1, shape.rank() - 1) != 1) {
      return false;
    }
    const std::optional<TensorView> axes = rewriter.fixed(node.inputs[1]);
    return axes && std::ranges::all_of(read_integers(*axes), [&](std::int64_t axis) {
             const int resolved = resolve_axis(axis, shape.rank());
             return resolved > 0 && resolved < shape.rank() - 1;
           });
  };
  return Pattern(is_pixel_mean, {x});
}

struct InstanceNorm {
  Pattern x = any();
  Pattern epsilon = number();
  Pattern mean = pixel_mean(x);
  Pattern power =
      pixel_mean(square(x - mean) | binary(ops::BinaryKind::kSquaredDifference, x, mean)) + epsilon;
  Pattern standardized =
      ((x - mean) * rsqrt(power)) | ((x - mean) / unary(ops::UnaryKind::kSqrt, power));
};

}  // namespace
}  // namespace patterns

bool fuse_instance_norm(Rewriter& rewriter, const Node& node) {
  if (!node.op.is<ops::Binary>()) return false;
  static const patterns::InstanceNorm norm;
  const TensorType out = rewriter.type(node.outputs[0]);
  const auto match = patterns::Match::of(rewriter, norm.standardized, node.outputs[0]);
  if (!match || rewriter.type((*match)[norm.x]).shape != out.shape) return false;
  rewriter.emit(ops::InstanceNorm{match->number(norm.epsilon)}, {(*match)[norm.x]}, out);
  return true;
}

}  // namespace neurun::core
