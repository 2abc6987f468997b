// Operations that run as others, which are tuned.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/reduce.h"
#include "ops/math/sliding.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/transpose_conv.h"
#include "ops/nn/unpooling.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "support/comparison.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

ops::WindowAxis any_moves(RandomGraph& g, int taps, bool dilates = true) {
  ops::WindowAxis moves{.stride = g.one_of({1, 1, 2, 3}),
                        .dilation = dilates ? g.one_of({1, 1, 2}) : 1};
  const int reach = (taps - 1) * moves.dilation;
  if (g.chance(50)) {
    moves.padding = ops::Padding::kSame;
  } else {
    moves.before = g.between(0, reach);
    moves.after = reach - moves.before;
  }
  return moves;
}

ValueId any_filters(RandomGraph& g, const Shape& shape, bool is_computed) {
  if (!is_computed) return g.any_constant(floats(shape), 0.3);
  return g.add(ops::Binary{ops::BinaryKind::kMul},
               {g.any_input(shape), g.constant(floats({}), {0.15})});
}

ValueId volume_convolution(RandomGraph& g, const Extents& extents) {
  const std::array taps{g.between(1, 3), g.between(1, 3), g.between(1, 3)};
  const std::int64_t groups = g.one_of({1, 1, 2, 5});
  const std::int64_t depth = g.between(1, 6);
  const std::int64_t outputs = groups * g.between(1, 7);
  const ValueId x =
      g.any_input({g.between(1, 2), extents[0], extents[1], extents[2], groups * depth});
  const ops::Conv3D op{{any_moves(g, taps[0]), any_moves(g, taps[1]), any_moves(g, taps[2])},
                       g.clamp()};
  const ValueId weights =
      any_filters(g, {taps[0], taps[1], taps[2], depth, outputs}, groups == 1 && g.chance(25));
  return g.add(op, {x, weights, g.chance(70) ? g.any_constant(floats({outputs})) : kOmitted});
}

ValueId transposed_volume_convolution(RandomGraph& g, const Extents& extents) {
  Shape taps;
  std::array<ops::WindowAxis, 3> moves;
  for (ops::WindowAxis& axis : moves) {
    taps.push_back(g.between(1, 4));
    axis = {.stride = g.between(1, taps.last()),
            .padding = g.one_of({ops::Padding::kSame, ops::Padding::kExplicit})};
  }
  if (moves[0].stride == 1) moves[0].dilation = g.between(1, 2);
  taps.push_back(g.between(1, 9));
  taps.push_back(g.between(1, 9));
  const ValueId x = g.any_input({g.between(1, 2), extents[0], extents[1], extents[2], taps[4]});
  return g.add(ops::TransposeConv3D{{moves[0], moves[1], moves[2]}, g.clamp()},
               {x, any_filters(g, taps, false), kOmitted, g.any_constant(floats({taps[3]}))});
}

TEST(CpuRewrites, Volumes) {
  check_against_reference({40, {"conv", "depthwise"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const Extents extents{g.between(1, 7), g.between(1, 7), g.between(1, 7)};
    return std::vector{volume_convolution(g, extents), transposed_volume_convolution(g, extents)};
  });
}

TEST(CpuRewrites, VolumesOfChangingShapes) {
  check_changing_shapes(
      {15, {}, {DType::kFloat32}}, {9, 6, 6}, [](RandomGraph& g, const Extents& extents) {
        return std::vector{g.chance(50) ? volume_convolution(g, extents)
                                        : transposed_volume_convolution(g, extents)};
      });
}

TEST(CpuRewrites, ComputedWeights) {
  check_against_reference({30, {"matmul"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int height = g.between(1, 4);
    const int width = g.between(1, 4);
    const int depth = g.between(1, 20);
    const ValueId x = g.any_input({g.between(1, 2), g.between(1, 9), g.between(1, 9), depth});
    const ops::Window2D window{any_moves(g, height), any_moves(g, width)};
    const auto bias = [&] { return g.chance(70) ? g.any_input({depth}) : kOmitted; };
    const auto weights = [&](int outputs) {
      return any_filters(g, {outputs, height, width, depth}, g.chance(80));
    };
    const ops::WindowAxis spreading{.stride = g.between(1, 3)};
    return std::vector{
        g.add(ops::Conv2D{window, g.clamp()}, {x, weights(depth), bias()}),
        g.add(ops::DepthwiseConv2D{window, g.clamp()}, {x, weights(1), bias()}),
        g.add(ops::TransposeConv2D{{spreading, any_moves(g, width)}, g.clamp()},
              {x, any_filters(g, {depth, height, width, depth}, true), kOmitted, bias()})};
  });
}

TEST(CpuRewrites, OneChannelToMany) {
  check_against_reference({15, {"conv"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({g.between(1, 2), g.between(1, 20), g.between(1, 20), 1});
    const int height = g.between(1, 10);
    const int width = g.between(1, 8);
    return std::vector{g.depthwise(x, height, width, g.window(x, height, width), g.between(2, 20))};
  });
}

TEST(CpuRewrites, Pools) {
  check_against_reference({25, {"max", "mean"}, {DType::kFloat32}, {NAN}}, [](RandomGraph& g) {
    const ValueId x =
        g.any_input({g.between(1, 3), g.between(1, 9), g.between(1, 9), g.channels()});
    const int taps = g.between(1, 4);
    const ops::WindowAxis moves = any_moves(g, taps, false);
    return std::vector{
        g.add(ops::Pool2D{ops::PoolKind::kL2, taps, taps, {moves, moves}, g.clamp()}, {x}),
        g.add(ops::SlidingReduce{ops::ReduceKind::kMax, g.between(0, 2), taps, moves},
              {x, g.constant(floats({}), {-HUGE_VAL})})};
  });
}

TEST(CpuRewrites, ResizeOfPlanes) {
  check_against_reference({15, {"nearest"}, {DType::kFloat32, DType::kInt8}}, [](RandomGraph& g) {
    const Shape shape{g.between(1, 2), g.between(2, 9), g.between(2, 9), g.between(2, 20)};
    const ValueId pixels = g.add(ops::Transpose{}, {g.any_input(shape), g.integers({0, 2, 3, 1})});
    const ValueId size =
        g.integers({g.between(1, 20), shape[3] * g.between(1, 6) + g.one_of({0, 0, 1})});
    const ValueId resized = g.add(ops::Resize{ops::ResizeKind::kNearest}, {pixels, size});
    return std::vector{g.add(ops::Transpose{}, {resized, g.integers({0, 3, 1, 2})})};
  });
}

TEST(CpuRewrites, MaximaWithTheirPlacesAndBack) {
  const Differential test{
      30, {"max with argmax", "unpool"}, {DType::kFloat32}, {NAN, 2, -INFINITY}};
  check_against_reference(test, [](RandomGraph& g) {
    const ValueId x =
        g.any_input({g.between(1, 2), g.between(1, 9), g.between(1, 9), g.channels()});
    const int height = g.between(1, 3);
    const int width = g.between(1, 3);
    const ops::Window2D window = g.window(x, height, width);
    std::vector results =
        g.add_many(ops::MaxPoolWithArgmax{height, width, window, g.clamp(), true}, {x},
                   {floats({}), TensorType{g.one_of({DType::kInt32, DType::kInt64})}});
    const ops::Window2D padded = RandomGraph::same(g.between(1, 3));
    const std::vector pooled =
        g.add_many(ops::MaxPoolWithArgmax{height, width, padded}, {x}, {floats({}), floats({})});
    results.push_back(g.add(ops::MaxUnpool{height, width, padded}, pooled));
    return results;
  });
}

TEST(CpuRewrites, LocalResponseNorm) {
  check_against_reference({15, {"pow"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId x = g.any_input(g.any_shape());
    ops::LocalResponseNorm norm;
    norm.radius = g.between(0, 4);
    norm.bias = 2;
    norm.alpha = 0.3F;
    norm.beta = g.one_of({0.5F, 0.75F});
    norm.axis = g.between(-1, g.shape(x).rank() - 1);
    return std::vector{g.add(norm, {x})};
  });
}

/// Its constants are exact in float16, and its input and outputs are rounded to that.
Model network_in(DType dtype, std::mt19937 random) {
  RandomGraph g(random, DType::kFloat32);
  const auto in = [&](DType wanted, ValueId x) {
    return g.type(x).dtype == wanted ? x : g.add(ops::Cast{}, {x}, TensorType{wanted});
  };
  const auto weights = [&](const Shape& shape) {
    std::vector<double> values(shape.elements());
    for (double& value : values) value = g.between(-64, 64) / 256.0;
    return g.constant({dtype, shape}, values);
  };
  const int channels = g.channels();
  ValueId x = in(dtype, in(DType::kFloat16, g.any_input({1, 9, 7, channels})));
  x = g.add(ops::Conv2D{RandomGraph::same()},
            {x, weights({channels, 3, 3, channels}), weights({channels})});
  x = g.add(ops::Concat{3}, {x, g.add(ops::Unary{ops::UnaryKind::kTanh}, {x})});
  x = g.add(ops::Pad{}, {x, g.integers({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0})});
  x = g.add(ops::DepthwiseConv2D{}, {x, weights({1, 3, 3, std::int64_t{2} * channels})});
  const ValueId mean = g.add(ops::Reduce{ops::ReduceKind::kMean}, {x, g.integers({1, 2})});
  return g.model({in(DType::kFloat16, mean), in(DType::kInt32, in(DType::kFloat16, x))});
}

TEST(CpuRewrites, HalvesAreRoundedOnlyAtTheEnds) {
  std::mt19937 random(seed());
  for (const Isa isa : usable_isas()) {
    const Model halves = network_in(DType::kFloat16, random);
    const Model singles = network_in(DType::kFloat32, random);
    const std::vector<Bytes> inputs = random_inputs(halves.graphs[0], random);
    const CompileSettings settings{.placement = {{make_cpu_backend(isa)}}};
    const Outcome got = run_guarded(halves, inputs, settings);
    const Outcome want = run_guarded(singles, inputs, settings);
    EXPECT_EQ(got.kernels, want.kernels);
    EXPECT_EQ(got.outputs, want.outputs);
  }
}

}  // namespace
}  // namespace neurun::test
