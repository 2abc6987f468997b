#include "ops/nn/convolution.h"

#include <array>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/products.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// The same for both convolutions, since both have their taps along axes 1 and 2.
Sweeps sweeps_of(const Window2D& window, const Shape& input, const Shape& weights) {
  return Sweeps::over(input, window, weights[1], weights[2]);
}

void expect_run_time_quantization(const InferContext& context) {
  require((!context.has(kZeroPointInput) && !context.has(kScalesInput)) ||
              keeps_sums(context.type(0), context.output_type()),
          "only a layer from 8 bits to 32 takes a zero point and scales");
  if (context.has(kZeroPointInput)) {
    expect_like_first(context, kZeroPointInput);
    expect_elements(context, kZeroPointInput, 1);
  }
  if (!context.has(kScalesInput)) return;
  context.expect_dtype(kScalesInput, {DType::kFloat32});
  context.expect_output_dtype(0, {DType::kFloat32});
  if (context.shape(kScalesInput).elements() != 1) {
    expect_elements(context, kScalesInput, context.shape(1)[0]);
  }
}

Products products_with_run_time_quantization(const EvalContext& context) {
  Products products(context);
  if (context.has(kZeroPointInput)) {
    const std::int64_t given = read_integers(context.input(kZeroPointInput))[0];
    const auto shift = static_cast<double>(context.input(0).quant().zero_point - given);
    for (double& element : products.input) element += shift;
  }
  if (context.has(kScalesInput)) products.scales = context.input(kScalesInput).as<float>();
  return products;
}

void infer_convolution(InferContext& context, const Window2D& window, int channel_axis) {
  context.expect_rank(0, 4);
  context.expect_rank(1, 4);
  expect_layer_types(context, channel_axis, kBiasInput);
  const Sweeps sweeps = sweeps_of(window, context.shape(0), context.shape(1));
  context.set_shape(
      0, {sweeps.batches, sweeps.y.output, sweeps.x.output, context.shape(1)[channel_axis]});
}

bool is_whole_multiple(std::int64_t value, std::int64_t of) {
  return of > 0 && value >= of && value % of == 0;
}

}  // namespace

std::string_view to_string(InputQuantization quantization) {
  constexpr std::array kNames{"none", "symmetric", "asymmetric"};
  return kNames.at(static_cast<std::size_t>(quantization));
}

void Conv2D::infer(InferContext& context) const {
  expect_arity(context, 2, kScalesInput + 1);
  infer_convolution(context, window, 0);
  expect_run_time_quantization(context);
  const std::int64_t channels = context.shape(0)[3];
  const Shape& weights = context.shape(1);
  require(is_whole_multiple(channels, weights[3]) && weights[0] % (channels / weights[3]) == 0,
          "the weights {} do not fit {} input channels", weights, channels);
}

void Conv2D::eval(const EvalContext& context) const {
  const Sweeps sweeps = sweeps_of(window, context.input(0).shape(), context.input(1).shape());
  Products products = products_with_run_time_quantization(context);
  products.quantize_input(hybrid, sweeps.batches);
  products.convolve(sweeps);
  products.finish(kBiasInput, clamp);
}

void DepthwiseConv2D::infer(InferContext& context) const {
  expect_arity(context, 2, 3);
  infer_convolution(context, window, 3);
  const std::int64_t channels = context.shape(0)[3];
  const Shape& weights = context.shape(1);
  require(weights[0] == 1 && is_whole_multiple(weights[3], channels),
          "the weights {} do not fit {} input channels", weights, channels);
}

void DepthwiseConv2D::eval(const EvalContext& context) const {
  const Sweeps sweeps = sweeps_of(window, context.input(0).shape(), context.input(1).shape());
  const std::int64_t channels = context.input(0).shape()[3];
  const std::int64_t outputs = context.output().shape()[3];
  const std::int64_t multiplier = outputs / channels;
  Products products(context);
  products.quantize_input(hybrid, sweeps.batches);
  sweeps.for_each_tap([&](std::int64_t position, std::int64_t pixel, std::int64_t tap) {
    const double* from = products.input.data() + pixel * channels;
    const double* weights = products.weights.data() + tap * outputs;
    double* to = products.sums.data() + position * outputs;
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t o = c * multiplier; o < (c + 1) * multiplier; ++o)
        to[o] += from[c] * weights[o];
    }
  });
  products.finish(kBiasInput, clamp);
}

void FullyConnected::infer(InferContext& context) const {
  expect_arity(context, 2, kScalesInput + 1);
  context.expect_rank(1, 2);
  expect_layer_types(context, 0, kBiasInput, WideTypes::kAllowed);
  expect_run_time_quantization(context);
  const Shape& input = context.shape(0);
  const Shape& weights = context.shape(1);
  const std::int64_t depth = weights[1];
  require(depth > 0 && input.elements() % depth == 0 &&
              (!keep_dims || (input.rank() > 0 && input.last() == depth)),
          "the weights {} do not fit the input {}", weights, input);
  Shape output = keep_dims ? input : Shape{input.elements() / depth, depth};
  output[output.rank() - 1] = weights[0];
  context.set_shape(0, output);
}

void FullyConnected::eval(const EvalContext& context) const {
  const std::int64_t depth = context.input(1).shape()[1];
  const std::int64_t rows = context.input(0).shape().elements() / depth;
  Products products = products_with_run_time_quantization(context);
  products.quantize_input(hybrid, rows);
  products.multiply(rows, depth, 0, 0, 0);
  products.finish(kBiasInput, clamp);
}

}  // namespace neurun::core::ops
