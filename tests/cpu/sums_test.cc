// Layers that keep their sums, and the quantization round them.
#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

const std::vector kByteTypes{DType::kInt8, DType::kUInt8};

ValueId weights_with_any_zero_points(RandomGraph& g, const Shape& shape) {
  if (g.chance(60)) return g.weights(shape, 0);
  core::Quantization::PerAxis each;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    each.scales.push_back(static_cast<float>(g.between(1, 9)) / 1e4F);
    each.zero_points.push_back(g.between(0, 255));
  }
  return g.any_constant(
      {DType::kUInt8, shape, {.per_axis = std::make_shared<core::Quantization::PerAxis>(each)}},
      0.05);
}

/// A convolution or a dense layer of `x`. `zero_point` and `scale` may be omitted.
ValueId summing_layer(RandomGraph& g, ValueId x, ValueId zero_point, ValueId scale) {
  const std::int64_t channels = g.shape(x).last();
  const bool is_dense = g.chance(30);
  const int groups = !is_dense && channels % 2 == 0 && g.chance(20) ? 2 : 1;
  const int outputs = groups * g.channels();
  const int height = g.between(1, 3);
  const int width = g.between(1, 3);
  const Shape shape =
      is_dense ? Shape{outputs, channels} : Shape{outputs, height, width, channels / groups};
  const bool gives_floats = g.chance(80);
  ValueId bias = kOmitted;
  if (g.chance(40)) bias = g.any_constant({DType::kInt32, {outputs}}, 5000);
  if (g.chance(30)) bias = g.add(ops::Cast{}, {g.input(floats({outputs}))}, {{DType::kInt32}});
  if (gives_floats && g.chance(40)) bias = g.any_constant(floats({outputs}));
  if (scale != kOmitted && g.chance(50)) {
    scale = g.add(ops::Binary{ops::BinaryKind::kMul}, {scale, g.any_constant(floats({outputs}))});
  }
  const Clamp clamp = gives_floats ? g.clamp() : Clamp{};
  const Op op = is_dense ? Op(ops::FullyConnected{true, clamp})
                         : Op(ops::Conv2D{g.window(x, height, width), clamp});
  const ValueId y = g.add(op,
                          {x, weights_with_any_zero_points(g, shape), bias, zero_point,
                           gives_floats ? scale : kOmitted},
                          {{gives_floats ? DType::kFloat32 : DType::kInt32}});
  if (!gives_floats || g.chance(60)) return y;
  return g.add(ops::Binary{ops::BinaryKind::kAdd, g.clamp()}, {y, g.input(g.type(y))});
}

Shape any_image(RandomGraph& g) {
  return {g.one_of({1, 1, 2}), g.between(1, 13), g.between(1, 21), g.channels()};
}

TEST(CpuSums, WithFixedScales) {
  check_against_reference({60, {"int8 conv 3x3", "+add"}, kByteTypes}, [](RandomGraph& g) {
    const ValueId zero_point = g.chance(30) ? g.input({g.dtype()}) : kOmitted;
    return std::vector{summing_layer(g, g.any_input(any_image(g)), zero_point, kOmitted)};
  });
}

TEST(CpuSums, WithDynamicQuantization) {
  check_against_reference({80, {"dynamic quantize"}, {DType::kUInt8}}, [](RandomGraph& g) {
    const std::vector<ValueId> made =
        g.add_many(ops::DynamicQuantize{}, {g.input(floats(any_image(g)))},
                   {{DType::kUInt8, {}, {1}}, floats({}), {DType::kUInt8}});
    return std::vector{summing_layer(g, made[0], made[2], made[1]),
                       summing_layer(g, made[0], made[2], made[1])};
  });
}

TEST(CpuSums, DynamicQuantizationOfOddNumbers) {
  const Differential test{30, {}, {DType::kFloat32}, {NAN, INFINITY, 3e38F, -3e38F, 1e-40F}};
  check_against_reference(test, [](RandomGraph& g) {
    return g.add_many(ops::DynamicQuantize{}, {g.any_input(g.any_shape())},
                      {{DType::kUInt8}, floats({}), {DType::kUInt8}});
  });
}

TEST(CpuSums, RequantizedWithSeveralZeroPoints) {
  check_against_reference({20, {}, kByteTypes}, [](RandomGraph& g) {
    const ValueId x = g.any_input(any_image(g));
    const ValueId weights =
        weights_with_any_zero_points(g, {g.channels(), 3, 3, g.shape(x).last()});
    return std::vector{g.add(ops::Conv2D{RandomGraph::same()}, {x, weights}, g.encoding())};
  });
}

TEST(CpuSums, ProductsOfTwoActivations) {
  check_against_reference({60, {"matmul"}, kByteTypes}, [](RandomGraph& g) {
    const ops::BatchMatMul op{g.chance(30), g.chance(50)};
    const int rows = g.between(1, 30);
    const int depth = g.channels();
    const int columns = g.channels();
    const ValueId a = g.any_input(op.transpose_a ? Shape{2, depth, rows} : Shape{2, rows, depth});
    const TensorType right{g.one_of({DType::kInt8, DType::kUInt8}),
                           op.transpose_b ? Shape{2, columns, depth} : Shape{2, depth, columns},
                           {0.002F, g.one_of({0, 3, 127})}};
    const ValueId b = g.chance(20) ? g.any_constant(right, 0.2) : g.input(right);
    return std::vector{g.add(op, {a, b}, g.chance(50) ? floats({}) : g.encoding())};
  });
}

TEST(CpuSums, FloatStepsBetweenBytes) {
  const Differential test{
      40, {"conv 1x1+Dequantize+add+abs+Quantize", "add+Quantize+Dequantize"}, kByteTypes};
  check_against_reference(test, [](RandomGraph& g) {
    ValueId x = g.any_input(any_image(g));
    if (g.chance(50)) x = g.conv(x, g.channels(), 1, 1, {});
    for (int turn = g.between(1, 2); turn > 0; --turn) {
      x = g.add(ops::Dequantize{}, {x}, floats({}));
      const ValueId other =
          g.chance(50) ? g.input(g.type(x)) : g.any_constant(floats({g.shape(x).last()}));
      x = g.add(ops::Binary{}, {x, other});
      if (g.chance(50)) x = g.add(ops::Unary{ops::UnaryKind::kAbs}, {x});
      x = g.add(ops::Quantize{g.chance(50)}, {x}, g.encoding());
    }
    return std::vector{g.chance(30) ? g.add(ops::Dequantize{}, {x}, floats({})) : x};
  });
}

}  // namespace
}  // namespace neurun::test
