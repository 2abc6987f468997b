#include "gpu/graphs.h"

#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::test::graphs {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Integers = std::vector<std::int64_t>;

/// Half of them suit the widest accesses.
int depth(RandomGraph& g, int least = 1) {
  return g.chance(50) ? 16 * g.between(1, 4) : g.between(least, 45);
}

ValueId image(RandomGraph& g, int channels, int least_side = 1) {
  return g.any_input(
      {g.one_of({1, 1, 2}), g.between(least_side, 14), g.between(least_side, 17), channels});
}

/// Nothing, an activation, or an operand that may broadcast.
ValueId with_epilogue(RandomGraph& g, ValueId x) {
  if (g.chance(30)) x = g.activation(x);
  if (g.chance(60)) return x;
  const Shape shape = g.chance(50) ? g.shape(x) : Shape{g.shape(x).last()};
  return g.binary(g.one_of({ops::BinaryKind::kAdd, ops::BinaryKind::kMul}), x, g.any_input(shape));
}

ValueId indexes(RandomGraph& g, const Shape& shape, std::int64_t extent) {
  Integers values(shape.elements());
  for (std::int64_t& value : values) value = g.between(0, extent - 1);
  return g.integers(shape, values);
}

ValueId pad(RandomGraph& g, ValueId x) {
  using enum ops::PadMode;
  const ops::PadMode mode = g.one_of({kConstant, kConstant, kReflect, kSymmetric});
  Integers amounts;
  for (const std::int64_t extent : g.shape(x)) {
    const std::int64_t most = g.chance(30) ? 0 : std::min<std::int64_t>(extent - 1, 3);
    amounts.insert(amounts.end(), {g.between(0, most), g.between(0, most)});
  }
  return g.add(ops::Pad{mode},
               {x, g.integers({4, 2}, amounts),
                g.chance(50) ? kOmitted : g.any_constant(g.type(x).with_shape({}))});
}

ValueId slice(RandomGraph& g, ValueId x) {
  Integers begins(4);
  Integers ends(4);
  Integers steps(4);
  for (int axis = 0; axis < 4; ++axis) {
    const std::int64_t extent = g.shape(x)[axis];
    steps[axis] = g.one_of({1, 1, 1, 3, -2});
    begins[axis] = g.between(0, extent - 1) / (g.chance(50) ? extent : 1);
    ends[axis] = steps[axis] > 0 ? extent : -1 - extent;
  }
  return g.add(ops::StridedSlice{}, {x, g.integers(begins), g.integers(ends), g.integers(steps)});
}

ValueId through_batches(RandomGraph& g, ValueId x) {
  const Shape shape = g.shape(x);
  const ValueId block = g.integers({2, 3});
  const ValueId spread = g.add(
      ops::SpaceToBatch{}, {x, block, g.integers({2, 2}, {2, shape[1] % 2, 3 - shape[2] % 3, 3})});
  return g.chance(40)
             ? spread
             : g.add(ops::BatchToSpace{}, {spread, block, g.integers({2, 2}, {1, 0, 0, 2})});
}

}  // namespace

Outputs convolution(RandomGraph& g) {
  const ValueId x = image(g, g.chance(20) ? 3 : depth(g, 4), 9);
  const int height = g.between(1, 3);
  const int width = g.between(1, 4);
  return {with_epilogue(g, g.conv(x, depth(g, 20), height, width, g.window(x, height, width)))};
}

Outputs deep_layer(RandomGraph& g) {
  const ValueId x =
      g.any_input({g.one_of({1, 1, 5, 49}), g.chance(50) ? 2048 : g.between(1500, 3000)});
  return {with_epilogue(g, g.dense(x, depth(g, 12)))};
}

Outputs block(RandomGraph& g) {
  ValueId x = image(g, depth(g, 12), 7);
  const int side = g.one_of({1, 1, 1, 3});
  x = with_epilogue(g, g.conv(x, depth(g, 30), side, side, RandomGraph::same()));
  const int taps = g.one_of({3, 3, 5, 2});
  return {with_epilogue(g, g.depthwise(x, taps, taps, g.window(x, taps, taps)))};
}

Outputs matrices(RandomGraph& g) {
  const ops::BatchMatMul op{g.chance(30), g.chance(50)};
  const int inner = depth(g, 10);
  const auto operand = [&](int outer, bool has_depth_last, const Shape& stack) {
    Shape shape = stack;
    shape.push_back(has_depth_last ? outer : inner);
    shape.push_back(has_depth_last ? inner : outer);
    return g.any_input(shape);
  };
  const ValueId a = operand(g.between(8, 50), !op.transpose_a, g.one_of<Shape>({{2, 3}, {2, 1}}));
  const ValueId b = operand(depth(g, 8), op.transpose_b, g.one_of<Shape>({{2, 3}, {3}, {}}));
  TensorType sums = g.encoding();
  sums.quant.scale *= 8;
  return {g.add(op, {a, b}, sums)};
}

Outputs unusual_layer(RandomGraph& g) {
  const int groups = g.between(1, 3);
  const ValueId x = image(g, groups * g.between(1, 5));
  const Shape taps{g.between(1, 9), g.between(1, 4), g.between(1, 4), g.shape(x)[3]};
  if (g.chance(30)) return {g.conv(x, groups * g.between(1, 6), 2, 3, g.window(x, 2, 3), groups)};
  std::vector<ValueId> inputs = g.weighted(x, taps, 0);
  inputs[1] = g.input(g.type(inputs[1]));
  if (g.chance(50))
    return {g.add(ops::Conv2D{RandomGraph::same(), g.clamp()}, inputs, g.encoding())};
  inputs.insert(inputs.begin() + 2, kOmitted);
  return {g.add(ops::TransposeConv2D{RandomGraph::same(g.between(1, 3)), g.clamp()}, inputs,
                g.encoding())};
}

Outputs depthwise(RandomGraph& g) {
  const ValueId x = image(g, depth(g));
  const int height = g.between(1, 5);
  const int width = g.one_of({3, 3, 1, 7});
  return {with_epilogue(
      g, g.depthwise(x, height, width, g.window(x, height, width), g.one_of({1, 1, 3})))};
}

Outputs pool_or_resize(RandomGraph& g) {
  const ValueId x = image(g, depth(g));
  if (g.chance(50)) return {with_epilogue(g, g.pool(x))};
  const int mode = g.between(0, 2);
  const ops::ResizeKind kind =
      g.chance(70) ? ops::ResizeKind::kBilinear : ops::ResizeKind::kNearest;
  return {g.add(ops::Resize{kind, mode == 1, mode == 2},
                {x, g.integers({g.between(1, 25), g.between(1, 25)})})};
}

Outputs along_lines(RandomGraph& g) {
  using enum ops::ReduceKind;
  const ValueId x =
      g.chance(20) ? g.any_input({1, 2, 3, g.between(500, 1500)}) : image(g, depth(g));
  const Shape shape = g.shape(x);
  const int axis = g.chance(50) ? 3 : g.between(0, 2);
  switch (g.between(0, 3)) {
    case 0: {
      const ops::ReduceKind kind =
          g.one_of({kMean, kMean, kMax, kMin, g.is_float() ? kMean : kSum});
      return {g.add(ops::Reduce{kind, g.chance(50)}, {x, g.integers({axis, g.between(0, 3)})},
                    kind == kMax || kind == kMin ? g.type(x) : g.encoding())};
    }
    case 1:
      return {with_epilogue(g, g.add(ops::Pool2D{ops::PoolKind::kAverage,
                                                 static_cast<int>(shape[1]),
                                                 static_cast<int>(shape[2]),
                                                 {},
                                                 g.clamp()},
                                     {x}, g.encoding()))};
    case 2: {
      TensorType shares = g.type(x);
      if (!g.is_float()) shares.quant = {1.0F / 256, g.dtype() == DType::kInt8 ? -128 : 0};
      return {g.add(ops::Softmax{g.one_of({1.0F, 0.4F}), axis, g.is_float() && g.chance(30)}, {x},
                    shares)};
    }
    default: {
      // Floats that differ could be equal as halves.
      const ValueId whole = g.is_float() ? g.input({DType::kInt8, shape}) : x;
      const ValueId values = g.is_float() ? g.add(ops::Cast{}, {whole}, floats({})) : x;
      return {g.add(ops::ArgReduce{g.chance(50)}, {values, g.integers({axis})},
                    TensorType{g.one_of({DType::kInt32, DType::kInt64})})};
    }
  }
}

Outputs normalization(RandomGraph& g) {
  const ValueId x =
      g.chance(20) ? g.any_input({2, 2, 3, g.between(500, 1500)}) : image(g, depth(g));
  // A scale or a shift: omitted, for all channels or for each, constant or computed.
  const auto parameter = [&] {
    const Shape shape{g.chance(25) ? 1 : g.shape(x)[3]};
    if (g.chance(20)) return core::kOmitted;
    return g.chance(30) ? g.any_input(shape) : g.any_constant(floats(shape));
  };
  const float epsilon = g.one_of({0.1F, 0.5F});
  return {g.add(ops::L2Normalize{g.between(-1, 2), epsilon}, {x}),
          g.add(ops::LayerNorm{epsilon}, {x, parameter(), parameter()}),
          with_epilogue(g, g.add(ops::RmsNorm{epsilon}, {x, parameter()})),
          g.add(ops::InstanceNorm{epsilon, g.clamp()}, {x, parameter(), parameter()}),
          g.add(ops::Softmax{1, g.between(0, 3), true}, {x})};
}

Outputs elementwise(RandomGraph& g) {
  using enum ops::BinaryKind;
  const Shape shape = g.shape(image(g, depth(g)));
  const auto operand = [&] {
    Shape part = shape;
    for (int axis = 0; axis < 4; ++axis) part[axis] = g.chance(35) ? 1 : part[axis];
    if (g.chance(30)) part.erase(0);
    return g.chance(50) ? g.any_input(part) : g.any_constant(g.encoding(part));
  };
  ValueId x = g.any_input(shape);
  for (int steps = g.between(2, 4); steps > 0; --steps) {
    if (g.chance(30)) {
      x = g.binary(kMul, x, g.add(ops::Unary{ops::UnaryKind::kLogistic}, {x}, g.encoding()));
    } else if (g.chance(40)) {
      x = g.activation(x);
    } else {
      x = g.binary(g.one_of({kAdd, kSub, kMul, kMaximum, kMinimum, kPrelu}), x, operand());
    }
  }
  return {x};
}

Outputs conversions(RandomGraph& g) {
  const Shape shape = g.any_shape();
  const ValueId rounded = g.add(ops::Quantize{}, {g.input(floats(shape))}, g.encoding());
  const ValueId other = g.any_input(shape);
  const ValueId is_less =
      g.add(ops::Compare{ops::CompareKind::kLess}, {rounded, other}, TensorType{DType::kBool});
  const ValueId chosen = g.add(ops::Select{}, {is_less, rounded, other}, g.encoding());
  const TensorType flipped{
      g.dtype() == DType::kInt8 ? DType::kUInt8 : DType::kInt8, {}, {0.021F, 9}};
  const ValueId real =
      g.add(ops::Dequantize{}, {g.add(ops::Quantize{}, {chosen}, flipped)}, floats({}));
  return {g.chance(50) ? real : g.add(ops::Cast{}, {real}, TensorType{DType::kInt32})};
}

Outputs integers(RandomGraph& g) {
  using enum ops::BinaryKind;
  const Shape shape = g.any_shape();
  const TensorType type{DType::kInt32, shape};
  const ValueId small = g.add(ops::Cast{}, {g.input({DType::kInt8, shape})}, type);
  const ValueId x = g.add(ops::Binary{g.one_of({kAdd, kSub, kMul, kMaximum, kFloorDivOrZero})},
                          {g.input(type), small});
  const ValueId y = g.add(ops::Binary{g.one_of({kDiv, kFloorDiv, kFloorMod})},
                          {x, g.constant(type.with_shape({}), {g.one_of({-7.0, 48.0, -1.0})})});
  const ValueId wide = g.add(
      ops::Binary{g.one_of({kAdd, kSub, kMul, kMinimum})},
      {g.input({DType::kInt64, shape}), g.add(ops::Cast{}, {small}, TensorType{DType::kInt64})});
  const ops::Reduce fold{g.one_of({ops::ReduceKind::kSum, ops::ReduceKind::kMax})};
  return {g.add(ops::Cast{}, {y},
                TensorType{g.one_of({DType::kInt64, DType::kUInt8, DType::kFloat32})}),
          g.add(fold, {g.chance(50) ? wide : g.input(type), g.integers({-1})})};
}

Outputs copy(RandomGraph& g) {
  const ValueId x = image(g, 2 * g.one_of({8, 16, 1, 3}), 2);
  const Shape shape = g.shape(x);
  const int axis = g.between(0, 3);
  switch (g.between(0, 9)) {
    case 0:
      return {pad(g, x)};
    case 1:
      return {slice(g, x)};
    case 2:
      return {through_batches(g, x)};
    case 3:
      return {g.add(ops::Transpose{},
                    {x, g.integers(g.one_of<Integers>({{0, 3, 1, 2}, {2, 1, 0, 3}}))})};
    case 4:
      return {g.add(ops::Tile{}, {x, g.integers({2, 1, 3, g.between(1, 2)})})};
    case 5:
      return {g.add(ops::ChannelShuffle{2}, {x})};
    case 6:
      return {
          g.add(ops::Gather{axis, std::min(axis, 1)}, {x, indexes(g, {shape[0], 5}, shape[axis])})};
    case 7:
      return {g.add(ops::GatherNd{}, {x, indexes(g, {3, g.between(1, 4)}, shape[0])})};
    case 8:
      return g.add_many(ops::Unpack{axis}, {x}, std::vector(shape[axis], g.type(x)));
    default:
      return {g.add(ops::Pack{axis}, {x, g.any_constant(g.type(x)), g.input(g.type(x))})};
  }
}

Outputs branches(RandomGraph& g) {
  const ValueId x = image(g, depth(g, 16), 6);
  const auto channels = [&] { return g.chance(85) ? 16 * g.between(1, 2) : 7; };
  const ValueId first = g.conv(x, channels(), 3, 3, RandomGraph::same());
  const ValueId second =
      g.add(ops::Conv2D{}, g.weighted(x, {channels(), 1, 1, g.shape(x)[3]}, 0), g.type(first));
  const ValueId whole = g.add(ops::Concat{3}, {first, second});
  const std::vector<ValueId> parts =
      g.add_many(ops::Split{}, {whole, g.integers({3}), g.integers({g.shape(second)[3], -1})},
                 {g.type(whole), g.type(whole)});
  const ValueId part = parts[g.between(0, 1)];
  const ValueId last = g.chance(50) ? g.conv(part, 40, 1, 3, RandomGraph::same()) : g.pool(part);
  return {g.binary(ops::BinaryKind::kAdd, first, parts[1]),
          g.add(ops::Reshape{}, {last, g.integers({-1})})};
}

}  // namespace neurun::test::graphs
