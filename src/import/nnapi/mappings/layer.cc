// Operations that multiply by weights.
#include <array>
#include <cmath>

#include "import/nnapi/mappings/mappings.h"
#include "import/nnapi/mappings/window_parameters.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/gather.h"

namespace neurun::nnapi {
namespace {

constexpr std::size_t kFirstParameter = 3;

/// The input, the weights and the bias.
std::vector<ValueId> layer_inputs(const Translation& t) {
  // Converters round the product in different ways. The kernels never read the bias's scale.
  constexpr float kSlack = 0.02F;
  const float product = t.input_type(0).scale * t.input_type(1).scale;
  const float scale = t.input_type(2).scale;
  require(product == 0 || std::abs(scale - product) <= kSlack * product,
          "the bias's scale is {} but must be the input's times the weights', {}", scale, product);
  return t.inputs(0, kFirstParameter);
}

/// Throws if `found` and `unit` are known and the first is not `times` the second.
void expect_multiple(std::string_view what, std::int64_t found, std::int64_t unit,
                     std::int64_t times) {
  require(times > 0, "the number of groups or the multiplier is {}", times);
  require(found == 0 || unit == 0 || found == unit * times, "{} has {} channels but needs {}", what,
          found, unit * times);
}

std::uint32_t input_channels(const Translation& t, bool is_nchw) {
  return t.input_type(0).extent(is_nchw ? 1 : 3);
}

/// What ends every convolution's inputs: a FuseCode, then perhaps the layout and the dilations.
struct Ending {
  Ending(const Translation& t, ops::Window2D strided, std::size_t first)
      : window(strided), clamp(t.clamp(first)), is_nchw(t.flag(first + 1)) {
    window.x.dilation = t.integer_or(first + 2, 1);
    window.y.dilation = t.integer_or(first + 3, 1);
  }
  ops::Window2D window;
  core::Clamp clamp;
  bool is_nchw;
};

template <PaddingForm kForm>
void convolution(Translation& t) {
  auto [strided, next] = WindowParameters(t, kFirstParameter, kForm);
  const std::int32_t groups = t.code() == ANEURALNETWORKS_GROUPED_CONV_2D ? t.integer(next++) : 1;
  const auto [window, clamp, is_nchw] = Ending(t, strided, next);
  expect_multiple("the input", input_channels(t, is_nchw), t.input_type(1).extent(3), groups);
  t.add_on_image(ops::Conv2D{.window = window, .clamp = clamp}, layer_inputs(t), is_nchw);
}

template <PaddingForm kForm>
void depthwise_convolution(Translation& t) {
  const auto [strided, next] = WindowParameters(t, kFirstParameter, kForm);
  const auto [window, clamp, is_nchw] = Ending(t, strided, next + 1);
  expect_multiple("the filter", t.input_type(1).extent(3), input_channels(t, is_nchw),
                  t.integer(next));
  t.add_on_image(ops::DepthwiseConv2D{.window = window, .clamp = clamp}, layer_inputs(t), is_nchw);
}

ValueId nhwc_shape(Translation& t, ValueId shape, bool is_nchw) {
  if (!is_nchw) return shape;
  const ValueId order = t.graph().add_integers(std::array<std::int64_t, 4>{0, 2, 3, 1});
  const ValueId reordered = t.temporary_like(shape);
  t.add(ops::Gather{}, {shape, order}, {reordered});
  return reordered;
}

template <PaddingForm kForm>
void transposed_convolution(Translation& t) {
  constexpr bool kHasShape = kForm == PaddingForm::kImplicit;
  const auto [strided, next] = WindowParameters(t, kFirstParameter + (kHasShape ? 1 : 0), kForm);
  const auto [window, clamp, is_nchw] = Ending(t, strided, next);
  std::vector<ValueId> inputs = layer_inputs(t);
  inputs.insert(inputs.begin() + 2,
                kHasShape ? nhwc_shape(t, t.input(kFirstParameter), is_nchw) : core::kOmitted);
  t.add_on_image(ops::TransposeConv2D{.window = window, .clamp = clamp}, inputs, is_nchw);
}

void check_channel_axis(const OperationView& layer) {
  const int axis = layer.code() == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 0;
  const auto& per_channel = layer.input_type(1).per_channel;
  require(!per_channel || per_channel->axis == axis, "the filter's channel axis must be {}", axis);
}

void fully_connected(Translation& t) {
  t.add_in_float32(ops::FullyConnected{.clamp = t.clamp(3)}, layer_inputs(t));
}

void check_fully_connected(const OperationView& layer) {
  const OperandType& input = layer.input_type(0);
  const OperandType& weights = layer.input_type(1);
  const std::uint32_t depth = weights.extent(1);
  require(depth == 0 || input.bytes() / input.element_bytes() % depth == 0,
          "{} does not divide into rows of {}", input, depth);
  require(merge({weights.extent(0)}, layer.input_type(2).dimensions).has_value(),
          "the bias {} does not fit the weights {}", layer.input_type(2), weights);
}

void batch_matmul(Translation& t) {
  t.add_in_float32(ops::BatchMatMul{.transpose_a = t.flag(2), .transpose_b = t.flag(3)},
                   t.inputs(0, 2));
}

void add_convolution_mappings(OperationTable& table, Types types, Slot filter, Slot bias) {
  constexpr auto kExplicit = PaddingForm::kExplicit;
  constexpr auto kImplicit = PaddingForm::kImplicit;
  const Slot image = kT.rank(4);
  const auto dilated = [&](std::int32_t code, int integers, Mapping::Translate translate) {
    table.add(code, types,
              {image, filter, bias, Slot(kInt) * integers, kMayEnd, kFlag, kMayEnd, kInt, kInt},
              {kT}, translate, check_channel_axis);
  };
  dilated(ANEURALNETWORKS_CONV_2D, 7, convolution<kExplicit>);
  dilated(ANEURALNETWORKS_CONV_2D, 4, convolution<kImplicit>);
  dilated(ANEURALNETWORKS_DEPTHWISE_CONV_2D, 8, depthwise_convolution<kExplicit>);
  dilated(ANEURALNETWORKS_DEPTHWISE_CONV_2D, 5, depthwise_convolution<kImplicit>);

  const auto dense = [&](std::int32_t code, Slot first, int integers,
                         Mapping::Translate translate) {
    table.add(code, types, {image, filter, bias, first, Slot(kInt) * integers, kFlag}, {kT},
              translate, check_channel_axis);
  };
  dense(ANEURALNETWORKS_GROUPED_CONV_2D, kInt, 7, convolution<kExplicit>);
  dense(ANEURALNETWORKS_GROUPED_CONV_2D, kInt, 4, convolution<kImplicit>);
  dense(ANEURALNETWORKS_TRANSPOSE_CONV_2D, kInt, 6, transposed_convolution<kExplicit>);
  dense(ANEURALNETWORKS_TRANSPOSE_CONV_2D, kI32, 4, transposed_convolution<kImplicit>);
}

}  // namespace

void add_layer_mappings(OperationTable& table) {
  add_convolution_mappings(table, kFloats, kT.rank(4), kT);
  add_convolution_mappings(table, kQ8, kT.rank(4), kI32);
  add_convolution_mappings(table, kQ8, Slot(kQ8PerChannel).rank(4), kI32);
  for (const auto& [types, bias] : {std::pair{kFloats, kT}, std::pair{kQ8, Slot(kI32)}}) {
    table.add(ANEURALNETWORKS_FULLY_CONNECTED, types,
              {kT.ranks(2, 4), kT.rank(2), bias.rank(1), kInt}, {kT}, fully_connected,
              check_fully_connected);
  }
  table.add(ANEURALNETWORKS_BATCH_MATMUL, kFloats | kQ8Signed | kI32,
            {kT.ranks(2, 4) * 2, kFlag, kFlag}, {kT}, batch_matmul);
}

}  // namespace neurun::nnapi
