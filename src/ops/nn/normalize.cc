#include "ops/nn/normalize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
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

/// The inputs [first, most) hold one factor or offset, or one for each channel.
void expect_norm_terms(const InferContext& context, std::size_t first, std::size_t most) {
  for (std::size_t i = first; i < most; ++i) {
    if (!context.has(i)) continue;
    expect_numeric(context, i);
    if (context.shape(i).elements() != 1) expect_elements(context, i, context.shape(0).last());
  }
}

void infer_normalization(InferContext& context, std::size_t most) {
  expect_arity(context, 1, most);
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
  expect_norm_terms(context, 1, most);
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
          const std::size_t last = std::min(i + reach + 1, line.size());
          line[i] *= std::pow(
              bias + alpha * sum_of_squares(std::span(original).subspan(first, last - first)),
              -double{beta});
        }
      });
}

void InstanceNorm::infer(InferContext& context) const {
  infer_normalization(context, 3);
  expect_rank_at_least(context, 0, 2);
  require(groups == 0 || (groups > 0 && context.shape(0).last() % groups == 0),
          "{} channels do not form {} groups", context.shape(0).last(), groups);
}

void InstanceNorm::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  const std::int64_t pixels = shape.product(1, shape.rank() - 1);
  const std::int64_t width = groups == 0 ? 1 : shape.last() / groups;
  const Layout by_group =
      Layout({shape[0], pixels, shape.last() / width, width}).permute(std::array{0, 2, 1, 3});
  std::vector<double> values = by_group.pick(read_reals(context.input(0)));
  for (std::int64_t start = 0; start < std::ssize(values); start += pixels * width) {
    const std::span<double> group = std::span(values).subspan(start, pixels * width);
    centre(group);
    divide_by_rms(group, epsilon);
  }
  values = by_group.put_back(values);
  const std::vector<double> gamma = channel_values(context, 1, 1);
  const std::vector<double> beta = channel_values(context, 2, 0);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = values[i] * gamma[i % gamma.size()] + beta[i % beta.size()];
  }
  write_clamped(context.output(), std::move(values), clamp);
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

void NormOfSum::infer(InferContext& context) const {
  context.expect_inputs(2, 4);
  context.expect_outputs(2);
  for (std::size_t i = 0; i < 2; ++i) {
    context.expect_dtype(i, {DType::kFloat32});
    context.expect_output_dtype(i, {DType::kFloat32});
  }
  expect_rank_at_least(context, 0, 1);
  context.expect_shape(1, context.shape(0));
  expect_norm_terms(context, 2, 4);
  context.set_shape(0, context.shape(0));
  context.set_shape(1, context.shape(0));
}

void NormOfSum::eval(const EvalContext& context) const {
  const MutableView sum = context.output(1);
  std::ranges::transform(context.input(0).as<float>(), context.input(1).as<float>(),
                         sum.as<float>().begin(), std::plus());
  const std::vector<double> gamma = channel_values(context, 2, 1);
  const std::vector<double> beta = channel_values(context, 3, 0);
  rewrite_lines<double>(sum, sum.shape().rank() - 1, context.output(), [&](std::span<double> line) {
    if (centres) centre(line);
    divide_by_rms(line, epsilon);
    for (std::size_t i = 0; i < line.size(); ++i) line[i] = line[i] * gamma[i] + beta[i];
  });
}

}  // namespace neurun::core::ops
