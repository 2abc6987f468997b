#include "ops/nn/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/int16_curves.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

void real_softmax(std::span<double> line, double beta, bool log) {
  for (double& value : line) value *= beta;
  const double largest = *std::max_element(line.begin(), line.end());
  double sum = 0;
  for (double& value : line) {
    const double weight = std::exp(value - largest);
    sum += weight;
    value = log ? value - largest : weight;
  }
  const double log_sum = std::log(sum);
  for (double& value : line) value = log ? value - log_sum : value / sum;
}

void softmax_by_weights(TensorView input, int axis, float beta, bool log, MutableView output) {
  const std::array<std::int32_t, 256> weights = softmax_weights(beta, input.quant().scale);
  const Requantizer requantize(output.type());
  rewrite_lines<std::int64_t>(input, axis, output, [&](std::span<std::int64_t> line) {
    const std::int64_t largest = *std::max_element(line.begin(), line.end());
    std::int64_t sum = 0;
    const auto weight = [&](std::int64_t value) {
      return weights.at(static_cast<std::size_t>(largest - value));
    };
    for (const std::int64_t value : line) sum += weight(value);
    if (log) {
      const float slope = rescale_factor(double{beta} * input.quant().scale, output.quant().scale);
      const float total =
          rescale_factor(std::log(static_cast<double>(sum) * 0x1p-23), output.quant().scale);
      for (std::int64_t& value : line)
        value = requantize(static_cast<float>(value - largest) * slope - total);
      return;
    }
    const float factor = rescale_factor(1, double{output.quant().scale} * static_cast<double>(sum));
    for (std::int64_t& value : line) value = requantize(static_cast<float>(weight(value)) * factor);
  });
}

}  // namespace

std::array<std::int32_t, 256> softmax_weights(float beta, float input_scale) {
  std::array<std::int32_t, 256> weights{};
  for (std::size_t distance = 0; distance < weights.size(); ++distance) {
    const double weight = std::exp(-double{beta} * input_scale * static_cast<double>(distance));
    weights.at(distance) = static_cast<std::int32_t>(std::round(0x1p23 * weight));
  }
  return weights;
}

void Softmax::infer(InferContext& context) const {
  expect_arity(context, 1);
  require(std::isfinite(beta), "beta is {}", beta);
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
  if (!context.type(0).is_quantized() || !context.output_type().is_quantized())
    expect_output_like(context, 0);
  resolve_axis(axis, context.shape(0).rank());
  context.set_shape(0, context.shape(0));
}

void Softmax::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const int along = resolve_axis(axis, input.shape().rank());
  if (is_8_bit(input.dtype()) && beta >= 0) {
    softmax_by_weights(input, along, beta, log, context.output());
    return;
  }
  const bool gives_int16_shares = input.dtype() == DType::kInt16 &&
                                  context.output().dtype() == DType::kInt16 &&
                                  context.output().quant() == Quantization{.scale = 0x1p-15F};
  if (gives_int16_shares && beta >= 0 && !log) {
    rewrite_lines<std::int64_t>(input, along, context.output(),
                                Int16Softmax(double{input.quant().scale} * beta));
    return;
  }
  rewrite_lines<double>(input, along, context.output(),
                        [&](std::span<double> line) { real_softmax(line, beta, log); });
}

}  // namespace neurun::core::ops
