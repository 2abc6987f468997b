#include "ops/tensor/reshape.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"

namespace neurun::core::ops {
namespace {

std::int64_t product_without_zeros(const Shape& shape) {
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) product *= std::max<std::int64_t>(extent, 1);
  return product;
}

/// What the one unknown extent of `wanted` must be. If both shapes are empty, their other extents
/// decide.
std::int64_t extent_left_over(const Shape& input, const Shape& wanted) {
  const bool wanted_is_empty = std::find(wanted.begin(), wanted.end(), 0) != wanted.end();
  return (wanted_is_empty ? product_without_zeros(input) : input.elements()) /
         product_without_zeros(wanted);
}

}  // namespace

void Reshape::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  const Shape& input = context.shape(0);
  Shape wanted(context.integers(1));
  for (int axis = 0; zero_copies && axis < std::min(wanted.rank(), input.rank()); ++axis) {
    if (wanted[axis] == 0) wanted[axis] = input[axis];
  }
  wanted.check_limits();
  require(std::count(wanted.begin(), wanted.end(), Shape::kUnknown) <= 1,
          "the shape {} has more than one unknown extent", wanted);
  Shape output = wanted;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output[axis] == Shape::kUnknown) output[axis] = extent_left_over(input, wanted);
  }
  require(output.elements() == input.elements(), "the shape {} cannot become {}", input, wanted);
  context.set_shape(0, output);
}

void Reshape::eval(const EvalContext& context) const {
  copy_bytes(context.input(0), context.output());
}

void Squeeze::infer(InferContext& context) const {
  expect_arity(context, 1, 2);
  expect_output_like(context, 0);
  const Shape& input = context.shape(0);
  std::vector<std::int64_t> axes;
  if (context.has(1)) axes = context.integers(1);
  for (std::int64_t& axis : axes) {
    const int resolved = resolve_axis(axis, input.rank());
    require(input[resolved] == 1, "axis {} of {} cannot be squeezed", axis, input);
    axis = resolved;
  }
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool chosen = axes.empty() || std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (!chosen || input[axis] != 1) output.push_back(input[axis]);
  }
  context.set_shape(0, output);
}

void Squeeze::eval(const EvalContext& context) const {
  copy_bytes(context.input(0), context.output());
}

void ExpandDims::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  Shape shape = context.shape(0);
  shape.insert(resolve_axis(single_integer(context, 1), shape.rank() + 1), 1);
  context.set_shape(0, shape);
}

void ExpandDims::eval(const EvalContext& context) const {
  copy_bytes(context.input(0), context.output());
}

}  // namespace neurun::core::ops
