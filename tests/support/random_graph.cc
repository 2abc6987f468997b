#include "support/random_graph.h"

#include <cmath>

#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"

namespace neurun::test {

using namespace core;  // NOLINT(google-build-using-namespace)

int RandomGraph::between(std::int64_t low, std::int64_t high) {
  return static_cast<int>(std::uniform_int_distribution(low, high)(random_));
}

int RandomGraph::channels() {
  if (chance(25)) return between(1, 4);
  return chance(75) ? between(5, 40) : between(41, 150);
}

Shape RandomGraph::any_shape() {
  Shape shape;
  for (int axis = between(0, 3); axis > 0; --axis) shape.push_back(between(1, 6));
  shape.push_back(channels());
  return shape;
}

Clamp RandomGraph::clamp() { return one_of({Clamp{}, Clamp{}, Clamp::relu(), Clamp::relu1()}); }

TensorType RandomGraph::encoding(const Shape& shape) {
  if (is_float()) return floats(shape);
  const int middle = dtype_ == DType::kUInt8 ? 128 : 0;
  // A power of two makes many results fall exactly between two steps.
  const float scale = chance(30) ? 1.0F / 64 : static_cast<float>(between(100, 300)) / 1e4F;
  return {dtype_, shape, {scale, middle + (chance(20) ? -128 : between(-40, 40))}};
}

ValueId RandomGraph::any_constant(const TensorType& type, double size) {
  std::vector<double> values(type.shape.elements());
  for (double& value : values) value = std::uniform_real_distribution(-size, size)(random_);
  return constant(type, values);
}

ops::Window2D RandomGraph::window(ValueId image, int height, int width, bool dilates) {
  const auto axis = [&](std::int64_t extent, int taps) {
    ops::WindowAxis moves{.stride = one_of({1, 1, 1, 2, 2, 3}),
                          .dilation = dilates ? one_of({1, 1, 1, 2, 3}) : 1};
    const int reach = (taps - 1) * moves.dilation;
    if (reach >= extent || chance(50)) {
      moves.padding = ops::Padding::kSame;
    } else if (chance(50)) {
      moves.before = between(0, dilates ? reach + 1 : reach);
      moves.after = between(0, dilates ? reach + 1 : reach);
    }
    return moves;
  };
  return {axis(shape(image)[1], height), axis(shape(image)[2], width)};
}

ops::Window2D RandomGraph::same(int stride) {
  const ops::WindowAxis axis{.stride = stride, .padding = ops::Padding::kSame};
  return {axis, axis};
}

ValueId RandomGraph::weights(const Shape& shape, int axis) {
  const std::int64_t outputs = shape[axis];
  const std::int64_t depth = shape.elements() / outputs;
  const double size = 1.2 / std::sqrt(static_cast<double>(depth));
  TensorType weights{dtype_, shape};
  if (!is_float()) {
    const auto scale = static_cast<float>(size / 130);
    if (dtype_ == DType::kUInt8 && chance(80)) {
      weights.quant = {scale, between(90, 160)};
    } else {
      Quantization::PerAxis by_channel{axis, {}, std::vector<std::int32_t>(outputs)};
      for (std::int64_t i = 0; i < outputs; ++i) {
        by_channel.scales.push_back(scale * static_cast<float>(between(90, 140)) / 100);
      }
      weights = {
          DType::kInt8, shape, {.per_axis = std::make_shared<Quantization::PerAxis>(by_channel)}};
    }
  }
  return any_constant(weights, size);
}

std::vector<ValueId> RandomGraph::weighted(ValueId x, const Shape& shape, int axis) {
  const std::int64_t outputs = shape[axis];
  const ValueId bias =
      is_float() ? any_constant(floats({outputs})) : any_constant({DType::kInt32, {outputs}}, 5000);
  return {x, weights(shape, axis), chance(85) ? bias : kOmitted};
}

ValueId RandomGraph::conv(ValueId image, int outputs, int height, int width,
                          const ops::Window2D& window, int groups) {
  return add(ops::Conv2D{window, clamp()},
             weighted(image, {outputs, height, width, shape(image)[3] / groups}, 0), encoding());
}

ValueId RandomGraph::depthwise(ValueId image, int height, int width, const ops::Window2D& window,
                               int multiplier) {
  return add(ops::DepthwiseConv2D{window, clamp()},
             weighted(image, {1, height, width, shape(image)[3] * multiplier}, 3), encoding());
}

ValueId RandomGraph::dense(ValueId x, int outputs) {
  return add(ops::FullyConnected{chance(50), clamp()}, weighted(x, {outputs, shape(x).last()}, 0),
             encoding());
}

ValueId RandomGraph::pool(ValueId image) {
  const int height = between(1, 4);
  const int width = between(1, 4);
  return add(ops::Pool2D{one_of({ops::PoolKind::kMax, ops::PoolKind::kAverage}), height, width,
                         window(image, height, width, false), clamp()},
             {image}, chance(50) ? type(image) : encoding());
}

ValueId RandomGraph::activation(ValueId x) {
  using enum ops::UnaryKind;
  const ops::UnaryKind kind = one_of({kClamp, kClamp, kHardSwish, kLogistic, kTanh, kLeakyRelu,
                                      kElu, kGelu, kGeluTanh, kAbs, kNeg});
  return add(ops::Unary{kind, kind == kClamp ? clamp() : Clamp{}, 0.2F}, {x},
             chance(50) ? type(x) : encoding());
}

ValueId RandomGraph::binary(ops::BinaryKind kind, ValueId a, ValueId b) {
  if (chance(50)) std::swap(a, b);
  return add(ops::Binary{kind, clamp()}, {a, b}, encoding());
}

}  // namespace neurun::test
