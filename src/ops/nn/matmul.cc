#include "ops/nn/matmul.h"

#include <span>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "ops/support/products.h"

namespace neurun::core::ops {
namespace {

/// A stack of matrices, as the product sees it.
struct MatrixStack {
  MatrixStack(const Shape& shape, bool transposed)
      : stack(std::span(shape.begin(), shape.end() - 2)),
        rows(shape[shape.rank() - (transposed ? 1 : 2)]),
        columns(shape[shape.rank() - (transposed ? 2 : 1)]) {}

  Shape stack;
  std::int64_t rows;
  std::int64_t columns;
};

constexpr std::size_t kNoBias = 2;

/// Plain integers of 32 or 64 bits, whose products a double cannot hold.
bool is_wide_integer(const TensorType& type) { return is_exact(type) && size_of(type.dtype) >= 4; }

void expect_matmul_types(const InferContext& context, int column_axis) {
  if (is_wide_integer(context.type(0)) && is_wide_integer(context.type(1))) {
    expect_like_first(context, 1);
    expect_output_like(context, 0);
    require(is_exact(context.output_type()), "a product of integers cannot be quantized");
  } else if (context.output_type().dtype == DType::kInt32) {
    context.expect_dtype(0, {DType::kInt8, DType::kUInt8, DType::kInt32});
    context.expect_dtype(1, {DType::kInt8, DType::kUInt8, DType::kInt32});
    require(!context.output_type().is_quantized(), "an int32 output cannot be quantized");
  } else if (context.dtype(0) == DType::kInt16 && context.dtype(1) == DType::kInt16) {
    expect_output_like(context, 0);
    expect_real(context.type(0), "first input");
    expect_real(context.type(1), "second input");
    expect_real(context.output_type(), "output");
  } else {
    expect_layer_types(context, column_axis, kNoBias);
  }
}

template <class T>
void swap_matrix_axes(std::vector<T>& values, const Shape& shape) {
  values = Layout(shape).move_to_end(shape.rank() - 2).pick(values);
}

/// The sums wrap around.
void multiply_integers(const BatchMatMul& op, const EvalContext& context) {
  const MatrixStack a(context.input(0).shape(), op.transpose_a);
  const MatrixStack b(context.input(1).shape(), op.transpose_b);
  std::vector<std::int64_t> left = read_integers(context.input(0));
  std::vector<std::int64_t> right = read_integers(context.input(1));
  if (op.transpose_a) swap_matrix_axes(left, context.input(0).shape());
  if (!op.transpose_b) swap_matrix_axes(right, context.input(1).shape());
  const Shape stack = broadcast(a.stack, b.stack);
  const std::vector<std::size_t> from_a = Layout(a.stack).broadcast_to(stack).offsets();
  const std::vector<std::size_t> from_b = Layout(b.stack).broadcast_to(stack).offsets();
  const auto rows = static_cast<std::size_t>(a.rows);
  const auto depth = static_cast<std::size_t>(a.columns);
  const auto columns = static_cast<std::size_t>(b.columns);
  std::vector<std::int64_t> sums(context.output().size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const std::size_t matrix = i / columns / rows;
    const std::size_t row = (from_a[matrix] * rows + i / columns % rows) * depth;
    const std::size_t column = (from_b[matrix] * columns + i % columns) * depth;
    for (std::size_t k = 0; k < depth; ++k)
      sums[i] = plus(sums[i], times(left[row + k], right[column + k]));
  }
  write_integers(context.output(), sums);
}

}  // namespace

void BatchMatMul::infer(InferContext& context) const {
  expect_arity(context, 2);
  if (is_exact(context.type(0)) && !is_wide_integer(context.type(0)))
    context.offer_type(0, DType::kInt32);
  expect_rank_at_least(context, 0, 2);
  expect_rank_at_least(context, 1, 2);
  expect_matmul_types(context, context.shape(1).rank() - (transpose_b ? 2 : 1));
  const MatrixStack a(context.shape(0), transpose_a);
  const MatrixStack b(context.shape(1), transpose_b);
  require(a.columns == b.rows, "matrices of {}x{} and {}x{} cannot be multiplied", a.rows,
          a.columns, b.rows, b.columns);
  Shape output = broadcast(a.stack, b.stack);
  output.push_back(a.rows);
  output.push_back(b.columns);
  context.set_shape(0, output);
}

void BatchMatMul::eval(const EvalContext& context) const {
  if (is_wide_integer(context.input(0).type()) && is_wide_integer(context.input(1).type()))
    return multiply_integers(*this, context);
  const MatrixStack a(context.input(0).shape(), transpose_a);
  const MatrixStack b(context.input(1).shape(), transpose_b);
  Products products(context);
  if (transpose_a) swap_matrix_axes(products.input, context.input(0).shape());
  if (!transpose_b) swap_matrix_axes(products.weights, context.input(1).shape());
  products.quantize_input(hybrid, a.stack.elements() * a.rows);

  const Shape stack = broadcast(a.stack, b.stack);
  const std::vector<std::size_t> from_a = Layout(a.stack).broadcast_to(stack).offsets();
  const std::vector<std::size_t> from_b = Layout(b.stack).broadcast_to(stack).offsets();
  const auto area = [](std::int64_t rows, std::int64_t columns) {
    return static_cast<std::size_t>(rows * columns);
  };
  for (std::size_t i = 0; i < from_a.size(); ++i) {
    products.multiply(a.rows, a.columns, from_a[i] * area(a.rows, a.columns),
                      from_b[i] * area(b.rows, b.columns), i * area(a.rows, b.columns));
  }
  products.finish(kNoBias, {});
}

}  // namespace neurun::core::ops
