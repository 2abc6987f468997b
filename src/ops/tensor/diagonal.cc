#include "ops/tensor/diagonal.h"

#include <algorithm>

#include "ops/support/checks.h"
#include "ops/support/elements.h"

namespace neurun::core::ops {
namespace {

void write_diagonals(TensorView diagonals, MutableView matrices) {
  const Shape& shape = matrices.shape();
  const int rows = shape.rank() - 2;
  const Layout target = Layout({shape.product(0, rows), shape.product(rows, shape.rank())})
                            .narrow(1, 0, diagonals.shape().last(), shape.last() + 1);
  copy_elements(diagonals, target.packed(), matrices, target);
}

}  // namespace

void MatrixDiag::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_rank_at_least(context, 0, 1);
  expect_output_like(context, 0);
  Shape shape = context.shape(0);
  shape.push_back(shape.last());
  context.set_shape(0, shape);
}

void MatrixDiag::eval(const EvalContext& context) const {
  fill_with_zeros(context.output());
  write_diagonals(context.input(0), context.output());
}

void MatrixSetDiag::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_rank_at_least(context, 0, 2);
  expect_like_first(context, 1);
  Shape diagonal = context.shape(0);
  const int rows = diagonal.rank() - 2;
  diagonal[rows] = std::min(diagonal[rows], diagonal.last());
  diagonal.erase(rows + 1);
  context.expect_shape(1, diagonal);
  infer_like_input(context);
}

void MatrixSetDiag::eval(const EvalContext& context) const {
  copy_bytes(context.input(0), context.output());
  write_diagonals(context.input(1), context.output());
}

}  // namespace neurun::core::ops
