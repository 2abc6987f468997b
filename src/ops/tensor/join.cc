#include "ops/tensor/join.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/encoding.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Of a whole that is cut along `axis`, the `length` elements from `start` in each outer index.
Layout part_of(const Shape& whole, int axis, std::int64_t start, std::int64_t length) {
  return Layout({whole.product(0, axis), whole.product(axis, whole.rank())})
      .narrow(1, start, length);
}

void join_inputs(const EvalContext& context, std::int32_t axis) {
  const MutableView whole = context.output();
  const int along = resolve_axis(axis, whole.shape().rank());
  std::int64_t start = 0;
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    Recoded part(context.input(i), whole.type());
    const Shape& shape = context.input(i).shape();
    const std::int64_t length = shape.product(along, shape.rank());
    const Layout target = part_of(whole.shape(), along, start, length);
    copy_elements(part.view(), target.packed(), whole, target);
    start += length;
  }
}

void cut_into_outputs(const EvalContext& context, std::int64_t axis) {
  const TensorView whole = context.input(0);
  const int along = resolve_axis(axis, whole.shape().rank());
  std::int64_t start = 0;
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    const MutableView part = context.output(i);
    const std::int64_t length = part.shape().product(along, part.shape().rank());
    copy_elements(whole, part_of(whole.shape(), along, start, length), part);
    start += length;
  }
}

std::vector<std::int64_t> split_sizes(const InferContext& context, std::int64_t extent) {
  const auto parts = static_cast<std::int64_t>(context.output_count());
  if (!context.has(2)) {
    require(extent % parts == 0, "an extent of {} does not split into {} equal parts", extent,
            parts);
    std::vector<std::int64_t> equal(context.output_count(), extent / parts);
    return equal;
  }
  std::vector<std::int64_t> sizes = exact_integers(context, 2, parts);
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) *open = 0;
  std::int64_t left = extent;
  for (const std::int64_t size : sizes) {
    require(size >= 0 && size <= left, "a part of {} does not fit an extent of {}", size, extent);
    left -= size;
  }
  if (open != sizes.end()) *open = std::exchange(left, 0);
  require(left == 0, "the parts leave {} of an extent of {}", left, extent);
  return sizes;
}

}  // namespace

void Concat::infer(InferContext& context) const {
  expect_arity(context, 1, InferContext::kAny);
  Shape output = context.shape(0);
  const int along = resolve_axis(axis, output.rank());
  std::int64_t total = 0;
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    expect_recodable(context, i);
    context.expect_rank(i, output.rank());
    output[along] = context.shape(i)[along];
    context.expect_shape(i, output);
    total = checked_add(total, output[along]);
  }
  output[along] = total;
  context.set_shape(0, output);
}

void Concat::eval(const EvalContext& context) const { join_inputs(context, axis); }

void Split::infer(InferContext& context) const {
  context.expect_inputs(2, 3);
  require(context.output_count() > 0, "it has no outputs");
  for (std::size_t i = 0; i < context.output_count(); ++i) expect_output_like(context, 0, i);
  Shape part = context.shape(0);
  const int along = resolve_axis(single_integer(context, 1), part.rank());
  const std::vector<std::int64_t> sizes = split_sizes(context, part[along]);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    part[along] = sizes[i];
    context.set_shape(i, part);
  }
}

void Split::eval(const EvalContext& context) const {
  cut_into_outputs(context, read_integers(context.input(1)).front());
}

void Pack::infer(InferContext& context) const {
  expect_arity(context, 1, InferContext::kAny);
  Shape shape = context.shape(0);
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    expect_recodable(context, i);
    context.expect_shape(i, shape);
  }
  shape.insert(resolve_axis(axis, shape.rank() + 1),
               static_cast<std::int64_t>(context.input_count()));
  context.set_shape(0, shape);
}

void Pack::eval(const EvalContext& context) const { join_inputs(context, axis); }

void Unpack::infer(InferContext& context) const {
  context.expect_inputs(1);
  Shape part = context.shape(0);
  const int along = resolve_axis(axis, part.rank());
  context.expect_outputs(static_cast<std::size_t>(part[along]));
  part.erase(along);
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    expect_output_like(context, 0, i);
    context.set_shape(i, part);
  }
}

void Unpack::eval(const EvalContext& context) const { cut_into_outputs(context, axis); }

}  // namespace neurun::core::ops
