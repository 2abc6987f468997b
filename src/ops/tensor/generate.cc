#include "ops/tensor/generate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

std::int64_t range_length(std::int64_t start, std::int64_t limit, std::int64_t delta) {
  const auto distance =
      static_cast<std::uint64_t>(delta > 0 ? minus(limit, start) : minus(start, limit));
  const auto step = static_cast<std::uint64_t>(delta > 0 ? delta : negated(delta));
  return checked_cast<std::int64_t>(distance / step + (distance % step == 0 ? 0 : 1));
}

/// In float32, so that a limit that is a whole number of steps away seldom adds an element.
std::int64_t range_length(double start, double limit, double delta) {
  const float steps = static_cast<float>(limit - start) / static_cast<float>(delta);
  require(std::isfinite(steps), "the range from {} to {} by {} has no end", start, limit, delta);
  return to_integer(std::ceil(steps));
}

}  // namespace

void ShapeOf::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_wide_index_output(context);
  for (const std::int64_t extent : context.shape(0)) expect_index_output(context, 0, extent);
  context.set_shape(0, {context.shape(0).rank()});
}

void ShapeOf::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  write_integers(context.output(), {shape.begin(), shape.end()});
}

void Rank::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_wide_index_output(context);
  context.set_shape(0, {});
}

void Rank::eval(const EvalContext& context) const {
  write_integers(context.output(), std::array{std::int64_t{context.input(0).shape().rank()}});
}

void ZerosLike::infer(InferContext& context) const {
  expect_arity(context, 1);
  infer_like_input(context);
}

void ZerosLike::eval(const EvalContext& context) const { fill_with_zeros(context.output()); }

void BroadcastArgs::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_integer(context, 0);
  expect_like_first(context, 1);
  expect_output_like(context, 0);
  context.expect_rank(0, 1);
  context.expect_rank(1, 1);
  context.set_shape(0, {std::max(context.shape(0)[0], context.shape(1)[0])});
}

void BroadcastArgs::eval(const EvalContext& context) const {
  const Shape both =
      broadcast(Shape(read_integers(context.input(0))), Shape(read_integers(context.input(1))));
  write_integers(context.output(), {both.begin(), both.end()});
}

void Fill::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_fill_value(context, 1);
  context.set_shape(0, shape_input(context, 0));
}

void Fill::eval(const EvalContext& context) const { fill_with(context.output(), context.input(1)); }

void Range::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_numeric(context, 0);
  require(context.dtype(0) != DType::kUInt64, "a range cannot be uint64");
  for (std::size_t i = 0; i < 3; ++i) expect_fill_value(context, i);
  with_number_type(is_exact(context.output_type()), [&]<class T>(T) {
    const T start = read_numbers<T>(context.data(0)).front();
    const T limit = read_numbers<T>(context.data(1)).front();
    const T delta = read_numbers<T>(context.data(2)).front();
    if (may_lead_away && ((delta > 0 && start > limit) || (delta < 0 && start < limit)))
      return context.set_shape(0, {0});
    require((delta > 0 && start <= limit) || (delta < 0 && start >= limit),
            "steps of {} do not lead from {} to {}", delta, start, limit);
    context.set_shape(0, {range_length(start, limit, delta)});
  });
}

void Range::eval(const EvalContext& context) const {
  with_number_type(is_exact(context.output().type()), [&]<class T>(T) {
    const T start = read_numbers<T>(context.input(0)).front();
    const T delta = read_numbers<T>(context.input(2)).front();
    std::vector<T> values(context.output().size());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = plus(start, times(static_cast<T>(i), delta));
    write_numbers(context.output(), values);
  });
}

void OneHot::infer(InferContext& context) const {
  expect_arity(context, 4);
  expect_integer(context, 0);
  expect_fill_value(context, 2);
  expect_fill_value(context, 3);
  Shape shape = context.shape(0);
  shape.insert(resolve_axis(axis, shape.rank() + 1), single_integer(context, 1));
  context.set_shape(0, shape);
}

void OneHot::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const Shape& shape = output.shape();
  const int along = resolve_axis(axis, shape.rank());
  const std::int64_t depth = shape[along];
  const std::int64_t inner = shape.product(along + 1, shape.rank());
  fill_with(output, context.input(3));
  std::int64_t i = 0;
  for (const std::int64_t index : read_integers(context.input(0))) {
    if (index >= 0 && index < depth)
      copy_run(context.input(2), 0, output, (i / inner * depth + index) * inner + i % inner);
    ++i;
  }
}

}  // namespace neurun::core::ops
