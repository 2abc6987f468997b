// Random graphs with open extents. No choice here may depend on an extent.
#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using ops::BinaryKind;

/// Some extents of `x`, as the graph computes them, followed by fixed ones.
ValueId extents_of(RandomGraph& g, ValueId x, const std::vector<std::int64_t>& axes,
                   const std::vector<std::int64_t>& fixed = {}) {
  const ValueId all = g.add(ops::ShapeOf{}, {x}, TensorType{DType::kInt64});
  const ValueId chosen = g.add(ops::Gather{0}, {all, g.integers(axes)});
  return fixed.empty() ? chosen : g.add(ops::Concat{0}, {chosen, g.integers(fixed)});
}

/// Tells the builder a shape that follows from computed extents.
ValueId shaped(RandomGraph& g, ValueId x, const Shape& shape) {
  g.graph().value(x).type.shape = shape;
  return x;
}

ValueId mean_over(RandomGraph& g, ValueId x, const std::vector<std::int64_t>& axes) {
  return g.add(ops::Reduce{ops::ReduceKind::kMean, true}, {x, g.integers(axes)}, g.encoding());
}

ValueId permuted(RandomGraph& g, ValueId x, const std::vector<std::int64_t>& order) {
  return g.add(ops::Transpose{}, {x, g.integers(order)});
}

/// Down and up again, as in a U-Net.
ValueId with_coarse_branch(RandomGraph& g, ValueId x) {
  const ValueId coarse = g.conv(x, g.between(1, 20), 3, 3, RandomGraph::same(2));
  const ops::Resize resize{g.one_of({ops::ResizeKind::kBilinear, ops::ResizeKind::kNearest})};
  Shape shape = g.shape(x);
  shape[3] = g.shape(coarse)[3];
  const ValueId fine = shaped(g, g.add(resize, {coarse, extents_of(g, x, {1, 2})}), shape);
  return g.add(ops::Concat{3}, {x, fine});
}

ValueId next_image(RandomGraph& g, ValueId x) {
  const auto channels = static_cast<int>(g.shape(x)[3]);
  const ops::Window2D window = RandomGraph::same(g.one_of({1, 1, 2}));
  switch (g.between(0, 8)) {
    case 0:
      return g.conv(x, g.between(1, 40), 3, 3, window);
    case 1:
      return g.depthwise(g.conv(x, g.between(1, 40), 1, 1, {}), 3, 3, window);
    case 2:
      return g.add(
          ops::Pool2D{g.one_of({ops::PoolKind::kMax, ops::PoolKind::kAverage}), 3, 2, window}, {x});
    case 3:
      return g.binary(BinaryKind::kAdd, x, g.conv(g.activation(x), channels, 1, 1, {}));
    case 4:
      return g.binary(BinaryKind::kMul, x, g.conv(mean_over(g, x, {1, 2}), channels, 1, 1, {}));
    case 5: {
      const ValueId margins = g.integers({4, 2}, {0, 0, 1, 1, 0, 2, 0, 0});
      return g.depthwise(g.add(ops::Pad{}, {x, margins, kOmitted}), 3, 3, {});
    }
    case 6:
      return permuted(g, g.activation(permuted(g, x, {0, 3, 1, 2})), {0, 2, 3, 1});
    case 7:
      return g.add(ops::Concat{g.between(0, 3)}, {x, g.activation(x)});
    default:
      return with_coarse_branch(g, x);
  }
}

TEST(CpuChangingShapes, Images) {
  check_changing_shapes({25}, {2, 14, 14}, [](RandomGraph& g, const Extents& open) {
    const ValueId first =
        g.activation(g.any_input({g.chance(50) ? open[0] : 1, open[1], open[2], g.between(1, 20)}));
    ValueId x = first;
    for (int layers = g.between(1, 5); layers > 0; --layers) x = next_image(g, x);
    if (g.chance(30)) x = g.dense(mean_over(g, x, {1, 2}), g.between(1, 20));
    if (g.chance(30)) x = g.add(ops::Reshape{}, {x, g.integers({-1})});
    return g.chance(25) ? std::vector{x, first} : std::vector{x};
  });
}

/// The same weights are packed for the direct form and for several tiles.
TEST(CpuChangingShapes, ConvolutionsChangeTheirForm) {
  const Differential test{4, {"conv 3x3", "F(2x2,3x3)", "F(4x4,3x3)"}};
  check_changing_shapes(test, {1, 24, 24}, [](RandomGraph& g, const Extents& open) {
    const ValueId x = g.any_input({1, open[1], open[2], g.is_float() ? 40 : 64});
    return std::vector{g.conv(x, 40, 3, 3, RandomGraph::same())};
  });
}

/// As converters spell it.
ValueId layer_norm_formula(RandomGraph& g, ValueId x) {
  const auto apply = [&](BinaryKind kind, ValueId a, ValueId b) {
    return g.add(ops::Binary{kind}, {a, b});
  };
  const TensorType terms = floats({g.shape(x).last()});
  const ValueId mean = mean_over(g, x, {-1});
  const ValueId variance = mean_over(g, apply(BinaryKind::kSquaredDifference, x, mean), {-1});
  const ValueId factor = g.add(ops::Unary{ops::UnaryKind::kRsqrt},
                               {apply(BinaryKind::kAdd, variance, g.constant(floats({}), {0.01}))});
  const ValueId scale = apply(BinaryKind::kMul, factor, g.any_constant(terms));
  const ValueId shift =
      apply(BinaryKind::kSub, g.any_constant(terms), apply(BinaryKind::kMul, mean, scale));
  return apply(BinaryKind::kAdd, apply(BinaryKind::kMul, x, scale), shift);
}

/// Of [batch, length, channels] over another such, with a mask of [batch, 1, 1, that one's length].
ValueId attention_formula(RandomGraph& g, ValueId x, ValueId context, ValueId mask) {
  const int heads = g.between(1, 3);
  const int depth = g.between(1, 12);
  const auto by_head = [&](ValueId from) {
    const ValueId flat = g.dense(from, heads * depth);
    const ValueId cut = g.add(ops::Reshape{}, {flat, extents_of(g, from, {0, 1}, {heads, depth})});
    return permuted(g, shaped(g, cut, {g.shape(from)[0], g.shape(from)[1], heads, depth}),
                    {0, 2, 1, 3});
  };
  ValueId scores =
      g.add(ops::BatchMatMul{false, true}, {by_head(x), by_head(context)}, g.encoding());
  scores = g.binary(BinaryKind::kMul, scores, g.constant(g.encoding(), {0.5}));
  if (g.chance(70)) scores = g.binary(BinaryKind::kAdd, scores, mask);
  TensorType shares = g.type(scores);
  if (!g.is_float()) shares.quant = {1.0F / 256, g.dtype() == DType::kInt8 ? -128 : 0};
  const ValueId mixed =
      g.add(ops::BatchMatMul{}, {g.add(ops::Softmax{}, {scores}, shares), by_head(context)},
            g.encoding());
  const ValueId joined =
      g.add(ops::Reshape{}, {permuted(g, mixed, {0, 2, 1, 3}), extents_of(g, x, {0, 1}, {-1})});
  return shaped(g, joined, {g.shape(x)[0], g.shape(x)[1], std::int64_t{heads} * depth});
}

TEST(CpuChangingShapes, Sequences) {
  check_changing_shapes({20, {"matmul"}}, {3, 20, 20}, [](RandomGraph& g, const Extents& open) {
    const int batch = g.chance(50) ? open[0] : 1;
    const int channels = g.between(4, 24);
    ValueId x = g.any_input({batch, open[1], channels});
    const ValueId places = g.add(ops::Slice{}, {g.any_constant(g.encoding({20, channels})),
                                                g.integers({0, 0}), extents_of(g, x, {1, 2})});
    x = g.binary(BinaryKind::kAdd, x, shaped(g, places, {open[1], channels}));
    const ValueId context = g.chance(30) ? g.any_input({batch, open[2], g.between(1, 9)}) : x;
    const ValueId mask = g.any_input({batch, 1, 1, g.shape(context)[1]});
    for (int layers = g.between(1, 2); layers > 0; --layers) {
      const ValueId mixed = g.chance(70) ? attention_formula(g, x, context, mask)
                                         : g.activation(g.dense(x, g.between(1, 40)));
      const ValueId rows = g.dense(mixed, channels);
      x = g.binary(
          BinaryKind::kAdd, x,
          shaped(g, g.add(ops::Reshape{}, {rows, extents_of(g, x, {0, 1, 2})}), g.shape(x)));
      if (g.is_float()) x = g.chance(70) ? layer_norm_formula(g, x) : g.add(ops::RmsNorm{}, {x});
    }
    return std::vector{g.chance(50) ? x : mean_over(g, x, {1})};
  });
}

/// Which side is repeated, and whether any is, changes with the shape.
TEST(CpuChangingShapes, BroadcastsAndReductions) {
  check_changing_shapes({30}, {5, 12, 40}, [](RandomGraph& g, const Extents& open) {
    const auto operand = [&] {
      Shape shape{open[0], open[1], open[2]};
      const int axis = g.between(0, 2);
      // Open, and yet 1 where the other operand's extent is not.
      if (g.between(0, 2) == (open[0] + open[1] + open[2]) % 3) shape[axis] = 1;
      if (g.chance(25)) shape.erase(0);
      return g.any_input(shape);
    };
    ValueId x = g.any_input({open[0], open[1], g.chance(50) ? open[2] : 1});
    for (int steps = g.between(1, 3); steps > 0; --steps) {
      x = g.binary(g.one_of({BinaryKind::kAdd, BinaryKind::kSub, BinaryKind::kMul}), x, operand());
      if (g.chance(30)) x = g.activation(x);
    }
    const ValueId axis = g.integers({g.between(0, 2)});
    return std::vector{
        mean_over(g, x, {g.between(0, 2)}),
        g.add(ops::Reduce{ops::ReduceKind::kMax, g.chance(50)}, {x, axis}),
        g.add(ops::ArgReduce{}, {g.graph().inputs()[0], axis}, TensorType{DType::kInt32}),
        permuted(g, x, {2, 0, 1})};
  });
}

}  // namespace
}  // namespace neurun::test
