#include "support/attention_graphs.h"

#include <cmath>

#include "ops/nn/attention.h"
#include "ops/nn/rope.h"

namespace neurun::test {
namespace {

using core::kOmitted;
using core::Shape;
using core::ValueId;
using core::ops::Attention;
using core::ops::HeadAxes;

/// Each row sees a stretch of the keys, which may be empty or have a gap.
ValueId hiding_mask(RandomGraph& g, const Shape& shape) {
  const std::int64_t keys = shape.last();
  const bool has_gaps = g.chance(40);
  const bool has_biases = g.chance(30);
  const double hidden = g.one_of({-HUGE_VAL, -3.4e38, -1e30});
  const int gap = g.between(0, keys);
  const int gap_end = has_gaps ? g.between(gap, keys) : gap;
  std::vector<double> biases;
  for (std::int64_t row = 0; row < shape.elements() / keys; ++row) {
    const int first = g.between(0, keys / 3);
    const int end = g.chance(5) ? first : g.between(keys / 2, keys);
    for (int key = 0; key < keys; ++key) {
      const bool is_seen = key >= first && key < end && (key < gap || key >= gap_end);
      const double bias = has_biases ? g.between(-8, 8) / 4.0 : 0;
      biases.push_back(is_seen ? bias : hidden);
    }
  }
  return g.constant(floats(shape), biases);
}

}  // namespace

ValueId any_attention(RandomGraph& g) {
  const std::int64_t batch = g.between(1, 2);
  const std::int64_t shared = g.between(1, 3);
  const std::int64_t heads = shared * g.one_of({1, 1, 3, 7});
  const std::int64_t queries = g.one_of({1, 1, 2, 5, 17, 23, 70});
  const std::int64_t keys = g.one_of({1, 7, 64, 100, queries > 5 ? 200 : 450});
  const std::int64_t depth = g.one_of({1, 6, 16, 40, 64});
  using enum HeadAxes;
  using enum core::ops::ZeroedQueries;
  Attention op{0.25F,
               g.one_of({kHeadsFirst, kTokensFirst}),
               g.one_of({kHeadsFirst, kTokensFirst, kDepthFirst}),
               g.one_of({kHeadsFirst, kTokensFirst, kDepthFirst}),
               g.one_of({kHeadsFirst, kTokensFirst}),
               g.one_of({kNone, kBlind, kAllNan}),
               g.chance(20) ? 1.5F : 0};
  if (g.chance(25)) op.before = g.between(0, keys);
  if (g.chance(50)) op.after = g.one_of({0, 0, 3});
  const auto operand = [&](HeadAxes axes, const Shape& shape) {
    return g.any_input(core::ops::swap_head_axes(axes, shape));
  };
  const auto for_each_batch = [&](std::int64_t low, std::int64_t high) {
    std::vector<std::int64_t> numbers(batch);
    for (std::int64_t& number : numbers) number = g.between(low, high);
    return g.chance(50) ? g.integers({batch, 1, 1, 1}, numbers) : kOmitted;
  };
  const auto mask_shape =
      g.one_of<Shape>({{batch, 1, 1, keys}, {queries, keys}, {heads, queries, keys}, {queries, 1}});
  return g.add(op, {operand(op.query, {batch, heads, queries, depth}),
                    operand(op.key, {batch, shared, keys, depth}),
                    operand(op.value, {batch, shared, keys, g.one_of({1, 5, 32, 72})}),
                    g.chance(60) ? hiding_mask(g, mask_shape) : kOmitted, for_each_batch(-2, keys),
                    for_each_batch(0, keys), g.chance(20) ? g.any_input({heads, 1, 1}) : kOmitted});
}

ValueId any_rope(RandomGraph& g) {
  const std::int64_t width = g.one_of({2, 10, 32, 64, 88});
  const std::int64_t rest = g.one_of({0, 0, 3});
  const Shape shape{g.between(1, 2), g.one_of({1, 4, 90}), g.between(1, 9), width + rest};
  Shape table = shape;
  for (int axis = 0; axis < 3; ++axis) table[axis] = g.chance(50) ? 1 : shape[axis];
  table[3] = g.chance(50) ? width : width / 2;
  const ValueId x = g.activation(g.any_input(shape));
  return g.add(core::ops::Rope{g.chance(50), rest > 0 ? width : 0},
               {x, g.any_input(table), g.any_input(table)});
}

}  // namespace neurun::test
