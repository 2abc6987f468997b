#include "ops/nn/normalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

void divide_all(std::span<double> values, double divisor) {
  for (double& value : values) value /= divisor;
}

void centre(std::span<double> values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
}

void divide_by_rms(std::span<double> values, double epsilon) {
  divide_all(values,
             std::sqrt(sum_of_squares(values) / static_cast<double>(values.size()) + epsilon));
}

/// Inputs after the first, up to `most`, hold one factor or offset, or one for each channel.
void infer_normalization(InferContext& context, std::size_t most) {
  expect_arity(context, 1, most);
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
  for (std::size_t i = 1; i < most; ++i) {
    if (!context.has(i)) continue;
    expect_numeric(context, i);
    if (context.shape(i).elements() != 1) expect_elements(context, i, context.shape(0).last());
  }
  infer_like_input(context);
}

/// One value for each channel, from an input that may have only one or be omitted.
std::vector<double> channel_values(const EvalContext& context, std::size_t input, double fallback) {
  std::vector<double> values =
      context.has(input) ? read_reals(context.input(input)) : std::vector{fallback};
  values.resize(static_cast<std::size_t>(context.output().shape().last()), double{values.front()});
  return values;
}

}  // namespace

void L2Normalize::infer(InferContext& context) const {
  infer_normalization(context, 1);
  resolve_axis(axis, context.shape(0).rank());
}

void L2Normalize::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  rewrite_lines<double>(input, resolve_axis(axis, input.shape().rank()), context.output(),
                        [&](std::span<double> line) {
                          divide_all(line,
                                     maximum(std::sqrt(sum_of_squares(line)), double{epsilon}));
                        });
}

void LocalResponseNorm::infer(InferContext& context) const {
  infer_normalization(context, 1);
  resolve_axis(axis, context.shape(0).rank());
  require(radius >= 0, "the radius {} is negative", radius);
}

void LocalResponseNorm::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const auto reach = static_cast<std::size_t>(radius);
  rewrite_lines<double>(
      input, resolve_axis(axis, input.shape().rank()), context.output(),
      [&](std::span<double> line) {
        const std::vector<double> original(line.begin(), line.end());
        for (std::size_t i = 0; i < line.size(); ++i) {
          const std::size_t first = i - std::min(i, reach);
          const std::size_t last = std::min(i + reach + (is_even ? 2 : 1), line.size());
          line[i] *= std::pow(
              bias + alpha * sum_of_squares(std::span(original).subspan(first, last - first)),
              -double{beta});
        }
      });
}

void InstanceNorm::infer(InferContext& context) const {
  infer_normalization(context, 3);
  expect_rank_at_least(context, 0, 2);
}

void InstanceNorm::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  const Shape flat{shape[0], shape.product(1, shape.rank() - 1), shape.last()};
  const TensorType input = context.input(0).type().with_shape(flat);
  const TensorType output = context.output().type().with_shape(flat);
  const std::vector<double> gamma = channel_values(context, 1, 1);
  const std::vector<double> beta = channel_values(context, 2, 0);
  std::size_t lines = 0;
  rewrite_lines<double>({input, context.input(0).data()}, 1, {output, context.output().data()},
                        [&](std::span<double> line) {
                          const std::size_t channel = lines++ % gamma.size();
                          centre(line);
                          divide_by_rms(line, epsilon);
                          for (double& value : line)
                            value = clamp.apply(value * gamma[channel] + beta[channel]);
                        });
}

void LayerNorm::infer(InferContext& context) const {
  infer_normalization(context, 3);
  expect_rank_at_least(context, 0, 1);
}

void LayerNorm::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const std::vector<double> gamma = channel_values(context, 1, 1);
  const std::vector<double> beta = channel_values(context, 2, 0);
  rewrite_lines<double>(input, input.shape().rank() - 1, context.output(),
                        [&](std::span<double> line) {
                          centre(line);
                          divide_by_rms(line, epsilon);
                          for (std::size_t i = 0; i < line.size(); ++i)
                            line[i] = line[i] * gamma[i] + beta[i];
                        });
}

void RmsNorm::infer(InferContext& context) const {
  infer_normalization(context, 2);
  expect_rank_at_least(context, 0, 1);
}

void RmsNorm::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const std::vector<double> gamma = channel_values(context, 1, 1);
  rewrite_lines<double>(input, input.shape().rank() - 1, context.output(),
                        [&](std::span<double> line) {
                          divide_by_rms(line, epsilon);
                          for (std::size_t i = 0; i < line.size(); ++i) line[i] *= gamma[i];
                        });
}

}  // namespace neurun::core::ops
