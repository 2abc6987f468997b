#include "ops/support/products.h"

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/hybrid.h"
#include "ops/support/numbers.h"
#include "tensor/int16_factor.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

double dot_product(const double* a, const double* b, std::int64_t count) {
  // Four sums, so that each addition need not wait for the last.
  double s0 = 0;
  double s1 = 0;
  double s2 = 0;
  double s3 = 0;
  std::int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    s0 += a[i] * b[i];
    s1 += a[i + 1] * b[i + 1];
    s2 += a[i + 2] * b[i + 2];
    s3 += a[i + 3] * b[i + 3];
  }
  for (; i < count; ++i) s0 += a[i] * b[i];
  return (s0 + s1) + (s2 + s3);
}

void expect_quantized_weights(const TensorType& weights, int channel_axis, bool is_16x16) {
  require((is_8_bit(weights.dtype) || is_16x16) && weights.is_quantized(),
          "the weights are {}, but must be quantized in {} bits", weights, is_16x16 ? 16 : 8);
  require(!weights.quant.per_axis || weights.quant.per_axis->axis == channel_axis,
          "the weights are {}, but only axis {} may have a scale for each index", weights,
          channel_axis);
}

/// The rows of sums and of exact integers.
void expect_summed_types(const InferContext& context, int channel_axis, std::size_t bias_input) {
  const TensorType& output = context.output_type();
  require(!output.is_quantized(), "an int32 output cannot be quantized");
  if (is_8_bit(context.dtype(0))) {
    expect_real(context.type(0), "input");
    expect_quantized_weights(context.type(1), channel_axis, false);
  } else {
    require(!context.type(0).is_quantized() && !context.type(1).is_quantized(),
            "int32 operands cannot be quantized");
    expect_like_first(context, 1);
    expect_output_like(context, 0);
  }
  if (!context.has(bias_input)) return;
  expect_elements(context, bias_input, context.shape(1)[channel_axis]);
  context.expect_dtype(bias_input, {DType::kInt32, output.dtype});
}

}  // namespace

void expect_layer_types(const InferContext& context, int channel_axis, std::size_t bias_input,
                        WideTypes wide) {
  const TensorType& input = context.type(0);
  const TensorType& weights = context.type(1);
  context.offer_type(0, input);
  if (keeps_sums(input, context.output_type()) || input.dtype == DType::kInt32) {
    expect_summed_types(context, channel_axis, bias_input);
    return;
  }
  context.expect_dtype(0, {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64,
                           DType::kInt8, DType::kUInt8, DType::kInt16});
  expect_real(input, "input");
  const auto is_wide = [&](DType operands) {
    return wide == WideTypes::kAllowed && input.dtype == operands && weights.dtype == operands &&
           context.output_type().dtype == DType::kInt16;
  };
  if (!is_wide(DType::kUInt8)) expect_output_like(context, 0);
  expect_real(context.output_type(), "output");
  const bool is_16x16 = is_wide(DType::kInt16);

  const bool is_hybrid = input.dtype == DType::kFloat32 && is_8_bit(weights.dtype);
  if (input.is_quantized() || is_hybrid) {
    expect_quantized_weights(weights, channel_axis, is_16x16);
  } else {
    expect_like_first(context, 1);
  }
  if (input.dtype == DType::kInt16 && !is_16x16) context.expect_dtype(1, {DType::kInt8});

  if (!context.has(bias_input)) return;
  expect_elements(context, bias_input, weights.shape[channel_axis]);
  if (input.dtype == DType::kInt16) {
    context.expect_dtype(bias_input, {DType::kInt32, DType::kInt64});
  } else {
    context.expect_dtype(bias_input, {input.is_quantized() ? DType::kInt32 : input.dtype});
  }
}

Products::Products(const EvalContext& context)
    : sums(context.output().size()),
      context_(&context),
      channels_(context.output().shape().last()) {
  const auto read = is_float(context.input(0).dtype()) ? read_reals : read_centered;
  input = read(context.input(0));
  weights = read(context.input(1));
}

void Products::quantize_input(InputQuantization hybrid, std::int64_t batches) {
  const bool is_hybrid =
      is_float(context_->input(0).dtype()) && is_8_bit(context_->input(1).dtype());
  if (!is_hybrid || hybrid == InputQuantization::kNone || empty()) return;
  const std::vector<float> floats(input.begin(), input.end());
  std::vector<std::int16_t> steps(input.size() / static_cast<std::size_t>(batches));
  for (std::size_t start = 0; start < input.size(); start += steps.size()) {
    const double scale =
        quantize_steps(std::span(floats).subspan(start, steps.size()), hybrid, steps);
    for (std::size_t i = 0; i < steps.size(); ++i) input[start + i] = steps[i] * scale;
  }
}

void Products::sweep(const Sweeps& sweeps, bool transposed) {
  if (empty()) return;
  const std::int64_t input_channels = context_->input(0).shape().last();
  const std::int64_t filter = std::ssize(weights) / channels_;
  const std::int64_t depth = filter / sweeps.taps();
  const std::int64_t groups = input_channels / depth;
  const std::int64_t per_group = channels_ / groups;
  sweeps.for_each_tap([&](std::int64_t position, std::int64_t pixel, std::int64_t tap) {
    const double* from = input.data() + (transposed ? position : pixel) * input_channels;
    double* to = sums.data() + (transposed ? pixel : position) * channels_;
    const double* tap_weights = weights.data() + tap * depth;
    for (std::int64_t group = 0; group < groups; ++group) {
      for (std::int64_t o = group * per_group; o < (group + 1) * per_group; ++o) {
        to[o] += dot_product(from + group * depth, tap_weights + o * filter, depth);
      }
    }
  });
}

void Products::multiply(std::int64_t rows, std::int64_t depth, std::size_t input_start,
                        std::size_t weight_start, std::size_t sum_start) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const double* from = input.data() + input_start + row * depth;
    double* to = sums.data() + sum_start + row * channels_;
    for (std::int64_t o = 0; o < channels_; ++o) {
      to[o] += dot_product(from, weights.data() + weight_start + o * depth, depth);
    }
  }
}

void Products::finish(std::size_t bias_input, Clamp clamp) {
  if (is_float(context_->input(0).dtype())) {
    finish_real(bias_input, clamp);
  } else if (context_->output().type().is_quantized()) {
    finish_quantized(bias_input, clamp);
  } else {
    finish_sums(bias_input, clamp);
  }
}

void Products::finish_sums(std::size_t bias_input, Clamp clamp) const {
  const auto channels = static_cast<std::size_t>(channels_);
  std::vector<std::int64_t> whole_bias(channels);
  std::vector<double> real_bias(channels);
  if (context_->has(bias_input) && context_->input(bias_input).dtype() == DType::kInt32) {
    whole_bias = read_integers(context_->input(bias_input));
  } else if (context_->has(bias_input)) {
    real_bias = read_reals(context_->input(bias_input));
  }
  const float input_scale = context_->input(0).quant().scale;
  const Quantization& filter = context_->input(1).quant();
  const bool is_scaled = context_->output().dtype() == DType::kFloat32;
  std::vector<double> results(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const std::size_t channel = i % channels;
    const auto sum = static_cast<std::int32_t>(plus(to_integer(sums[i]), whole_bias[channel]));
    results[i] = sum;
    if (!is_scaled) continue;
    const float scale = scales.empty()
                            ? input_scale * filter.scale_at(static_cast<std::int64_t>(channel))
                            : scales[channel % scales.size()];
    results[i] = static_cast<float>(sum) * scale + static_cast<float>(real_bias[channel]);
  }
  write_clamped(context_->output(), std::move(results), clamp);
}

void Products::finish_real(std::size_t bias_input, Clamp clamp) {
  if (context_->has(bias_input)) {
    const std::vector<double> bias = read_reals(context_->input(bias_input));
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += bias[i % bias.size()];
  }
  write_clamped(context_->output(), std::move(sums), clamp);
}

void Products::finish_quantized(std::size_t bias_input, Clamp clamp) const {
  const MutableView output = context_->output();
  const auto channels = static_cast<std::size_t>(channels_);
  const std::vector<std::int64_t> bias = context_->has(bias_input)
                                             ? read_integers(context_->input(bias_input))
                                             : std::vector<std::int64_t>(channels);
  const TensorType& data = context_->input(0).type();
  const TensorType& filter = context_->input(1).type();
  const bool is_wide = output.dtype() == DType::kInt16;
  std::vector<double> factors;
  factors.reserve(channels);
  for (std::int64_t o = 0; o < channels_; ++o) {
    const double product = double{data.quant.scale} * filter.quant.scale_at(o);
    factors.push_back(is_wide ? int16_layer_factor(data, filter, o, output.type())
                              : rescale_factor(product, output.quant().scale));
  }
  write_requantized(output, clamp, [&](std::size_t i) {
    const std::int64_t sum = plus(to_integer(sums[i]), bias[i % channels]);
    const double factor = factors[i % channels];
    if (is_wide) return static_cast<float>(std::floor(static_cast<double>(sum) * factor + 0.5));
    return static_cast<float>(static_cast<std::int32_t>(sum)) * static_cast<float>(factor);
  });
}

}  // namespace neurun::core::ops
