#include "ops/tensor/rearrange.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

std::vector<int> distinct_axes(const std::vector<std::int64_t>& axes, int rank) {
  std::vector<int> resolved;
  for (const std::int64_t axis : axes) {
    const int next = resolve_axis(axis, rank);
    require(std::find(resolved.begin(), resolved.end(), next) == resolved.end(),
            "axis {} is named twice", next);
    resolved.push_back(next);
  }
  return resolved;
}

std::vector<int> axis_order(const std::vector<std::int64_t>& permutation, int rank) {
  if (permutation.empty()) {
    std::vector<int> reversed(static_cast<std::size_t>(rank));
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  require(std::ssize(permutation) == rank, "a permutation of {} axes does not fit rank {}",
          permutation.size(), rank);
  return distinct_axes(permutation, rank);
}

}  // namespace

void Transpose::infer(InferContext& context) const {
  expect_arity(context, 1, 2);
  expect_output_like(context, 0);
  const Shape& input = context.shape(0);
  std::vector<std::int64_t> permutation;
  if (context.has(1)) permutation = context.integers(1);
  Shape output;
  for (const int axis : axis_order(permutation, input.rank())) output.push_back(input[axis]);
  context.set_shape(0, output);
}

void Transpose::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  std::vector<std::int64_t> permutation;
  if (context.has(1)) permutation = read_integers(context.input(1));
  copy_elements(input, Layout(input.shape()).permute(axis_order(permutation, input.shape().rank())),
                context.output());
}

void Reverse::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_integer(context, 1);
  infer_like_input(context);
}

void Reverse::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  Layout source(shape);
  for (const int axis : distinct_axes(read_integers(context.input(1)), shape.rank()))
    source.narrow(axis, shape[axis] - 1, shape[axis], -1);
  copy_elements(context.input(0), source, context.output());
}

void ReverseSequence::infer(InferContext& context) const {
  expect_arity(context, 2);
  const std::vector<int> axes = distinct_axes({batch_axis, sequence_axis}, context.shape(0).rank());
  expect_integer(context, 1);
  context.expect_shape(1, {context.shape(0)[axes[0]]});
  infer_like_input(context);
}

void ReverseSequence::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const Shape& shape = input.shape();
  const int steps = resolve_axis(sequence_axis, shape.rank());
  copy_bytes(input, context.output());
  std::int64_t batch = 0;
  for (const std::int64_t length : read_integers(context.input(1))) {
    require(length >= 0 && length <= shape[steps], "the length {} does not fit {} steps", length,
            shape[steps]);
    const Layout one = Layout(shape).narrow(resolve_axis(batch_axis, shape.rank()), batch++, 1);
    copy_elements(input, Layout(one).narrow(steps, length - 1, length, -1), context.output(),
                  Layout(one).narrow(steps, 0, length));
  }
}

void Tile::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  Shape shape = context.shape(0);
  int axis = 0;
  for (const std::int64_t multiple : exact_integers(context, 1, shape.rank())) {
    require(multiple >= 0, "the multiple {} is negative", multiple);
    shape[axis] = checked_mul(shape[axis], multiple);
    ++axis;
  }
  context.set_shape(0, shape);
}

void Tile::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  Layout source(shape);
  for (int axis = shape.rank() - 1; axis >= 0; --axis)
    source.repeat(axis, context.output().shape()[axis] / shape[axis]);
  copy_elements(context.input(0), source, context.output());
}

void BroadcastTo::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  const Shape wanted = shape_input(context, 1);
  require(broadcast(context.shape(0), wanted) == wanted, "the shape {} does not broadcast to {}",
          context.shape(0), wanted);
  context.set_shape(0, wanted);
}

void BroadcastTo::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  copy_elements(input, Layout(input.shape()).broadcast_to(context.output().shape()),
                context.output());
}

void Dilate::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_output_like(context, 0);
  expect_fill_value(context, 2);
  Shape shape = context.shape(0);
  int axis = 0;
  for (const std::int64_t dilation : exact_integers(context, 1, shape.rank())) {
    require(dilation >= 1, "the dilation {} is below 1", dilation);
    if (shape[axis] > 0) shape[axis] = checked_add(checked_mul(shape[axis] - 1, dilation), 1);
    ++axis;
  }
  context.set_shape(0, shape);
}

void Dilate::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  Layout target(context.output().shape());
  int axis = 0;
  for (const std::int64_t dilation : read_integers(context.input(1))) {
    target.narrow(axis, 0, input.shape()[axis], dilation);
    ++axis;
  }
  fill_with(context.output(), context.input(2));
  copy_elements(input, target.packed(), context.output(), target);
}

void ChannelShuffle::infer(InferContext& context) const {
  expect_arity(context, 1);
  const std::int64_t channels = context.shape(0)[resolve_axis(axis, context.shape(0).rank())];
  require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels,
          groups);
  infer_like_input(context);
}

void ChannelShuffle::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  const int along = resolve_axis(axis, shape.rank());
  const Shape grouped{shape.product(0, along), groups, shape[along] / groups,
                      shape.product(along + 1, shape.rank())};
  copy_elements(context.input(0), Layout(grouped).permute(std::array{0, 2, 1, 3}),
                context.output());
}

}  // namespace neurun::core::ops
