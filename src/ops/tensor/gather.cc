#include "ops/tensor/gather.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/support/addresses.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

struct GatherAxes {
  GatherAxes(const Gather& op, const Shape& input, const Shape& indexes)
      : along(resolve_axis(op.axis, input.rank())),
        batch(op.batch_dims < 0 ? op.batch_dims + indexes.rank() : op.batch_dims) {
    require(batch >= 0 && batch <= along && batch <= indexes.rank() &&
                std::equal(indexes.begin(), indexes.begin() + batch, input.begin()),
            "the input {} and the indexes {} do not share {} batch axes before axis {}", input,
            indexes, op.batch_dims, along);
  }

  int along;
  int batch;
};

void append_extents(Shape& to, const Shape& from, int first, int last) {
  for (int axis = first; axis < last; ++axis) to.push_back(from[axis]);
}

std::int64_t sparse_count(const Shape& indexes) { return indexes.rank() == 0 ? 1 : indexes[0]; }

}  // namespace

void Gather::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_integer(context, 1);
  expect_output_like(context, 0);
  const Shape& input = context.shape(0);
  const Shape& indexes = context.shape(1);
  const GatherAxes axes(*this, input, indexes);
  Shape output;
  append_extents(output, input, 0, axes.along);
  append_extents(output, indexes, axes.batch, indexes.rank());
  append_extents(output, input, axes.along + 1, input.rank());
  context.set_shape(0, output);
}

void Gather::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const Shape& shape = input.shape();
  const GatherAxes axes(*this, shape, context.input(1).shape());
  const std::vector<std::int64_t> indexes = read_integers(context.input(1));
  const std::int64_t per_batch = std::ssize(indexes) / shape.product(0, axes.batch);
  const std::int64_t outer_per_batch = shape.product(axes.batch, axes.along);
  const std::int64_t extent = shape[axes.along];
  const std::int64_t inner = shape.product(axes.along + 1, shape.rank());
  const std::int64_t outers = shape.product(0, axes.along);
  for (std::int64_t outer = 0; outer < outers; ++outer) {
    const std::int64_t* chosen = indexes.data() + outer / outer_per_batch * per_batch;
    for (std::int64_t i = 0; i < per_batch; ++i) {
      copy_run(input, (outer * extent + index_within(chosen[i], extent, counts_back)) * inner,
               context.output(), (outer * per_batch + i) * inner, inner);
    }
  }
}

void GatherNd::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_integer(context, 1);
  expect_output_like(context, 0);
  context.set_shape(0, addressed_shape(context.shape(1), context.shape(0), batch_dims));
}

void GatherNd::eval(const EvalContext& context) const {
  const TensorView indexes = context.input(1);
  const std::vector<std::int64_t> starts =
      addressed_starts(indexes, indexes.shape(), context.input(0).shape(), counts_back, batch_dims);
  const std::int64_t length = context.output().shape().elements() / std::ssize(starts);
  std::int64_t row = 0;
  for (const std::int64_t start : starts)
    copy_run(context.input(0), start, context.output(), row++ * length, length);
}

void GatherElements::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_integer(context, 1);
  expect_output_like(context, 0);
  expect_element_indexes(context.shape(1), context.shape(0), axis);
  context.set_shape(0, context.shape(1));
}

void GatherElements::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  std::int64_t next = 0;
  for (const std::int64_t place : addressed_elements(context.input(1), input.shape(), axis))
    copy_run(input, place, context.output(), next++);
}

void ScatterNd::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_integer(context, 0);
  expect_numeric_or_bool(context, 1);
  expect_output_like(context, 1);
  const Shape output = shape_input(context, 2);
  context.expect_shape(1, addressed_shape(context.shape(0), output));
  context.set_shape(0, output);
}

void ScatterNd::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const std::vector<std::int64_t> starts =
      addressed_starts(context.input(0), context.input(0).shape(), output.shape());
  with_number_type(!is_float(output.dtype()), [&]<class T>(T) {
    const std::vector<T> updates = read_numbers<T>(context.input(1));
    std::vector<T> sums(output.size());
    const std::size_t length = starts.empty() ? 0 : updates.size() / starts.size();
    for (std::size_t row = 0; row < starts.size(); ++row) {
      T* slice = sums.data() + starts[row];
      for (std::size_t i = 0; i < length; ++i) slice[i] = plus(slice[i], updates[row * length + i]);
    }
    write_numbers(output, sums);
  });
}

void SparseToDense::infer(InferContext& context) const {
  expect_arity(context, 4);
  expect_integer(context, 0);
  expect_output_like(context, 2);
  expect_fill_value(context, 3);
  const Shape& indexes = context.shape(0);
  const std::int64_t width = indexes.rank() == 2 ? indexes[1] : 1;
  require(indexes.rank() <= 2 && width == context.shape(1).elements(),
          "the indexes {} do not fit rank {}", indexes, context.shape(1).elements());
  if (context.shape(2).rank() > 0) context.expect_shape(2, {sparse_count(indexes)});
  require(width > 0, "the output must have at least rank 1");
  context.set_shape(0, shape_input(context, 1));
}

void SparseToDense::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const TensorView indexes = context.input(0);
  const TensorView values = context.input(2);
  fill_with(output, context.input(3));
  std::int64_t row = 0;
  const Shape rows{sparse_count(indexes.shape()), output.shape().rank()};
  for (const std::int64_t start : addressed_starts(indexes, rows, output.shape())) {
    copy_run(values, values.shape().rank() == 0 ? 0 : row++, output, start);
  }
}

}  // namespace neurun::core::ops
