#include "ops/math/determinant.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

/// Gaussian elimination with the largest pivot of each column. It overwrites the matrix.
double eliminate(std::span<double> matrix, std::size_t size) {
  const auto row = [&](std::size_t index) { return matrix.subspan(index * size, size); };
  double product = 1;
  for (std::size_t step = 0; step < size; ++step) {
    std::size_t best = step;
    for (std::size_t i = step + 1; i < size; ++i) {
      if (beats(std::abs(row(i)[step]), std::abs(row(best)[step]), true)) best = i;
    }
    if (best != step) {
      std::ranges::swap_ranges(row(best), row(step));
      product = -product;
    }
    const double pivot = row(step)[step];
    product *= pivot;
    for (std::size_t i = step + 1; i < size && pivot != 0; ++i) {
      const double factor = row(i)[step] / pivot;
      for (std::size_t j = step + 1; j < size; ++j) row(i)[j] -= factor * row(step)[j];
    }
  }
  return product;
}

}  // namespace

void Determinant::infer(InferContext& context) {
  expect_arity(context, 1);
  expect_float(context, 0);
  expect_output_like(context, 0);
  expect_rank_at_least(context, 0, 2);
  const Shape& input = context.shape(0);
  require(input[input.rank() - 2] == input.last(), "the matrices of {} are not square", input);
  context.set_shape(0, Shape(std::span(input.begin(), input.end() - 2)));
}

void Determinant::eval(const EvalContext& context) {
  std::vector<double> matrices = read_reals(context.input(0));
  const auto size = static_cast<std::size_t>(context.input(0).shape().last());
  std::vector<double> results(context.output().size());
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = eliminate(std::span(matrices).subspan(i * size * size, size * size), size);
  write_reals(context.output(), results);
}

}  // namespace neurun::core::ops
