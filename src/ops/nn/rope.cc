#include "ops/nn/rope.h"

#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {

void Rope::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
  const Shape& input = context.shape(0);
  require(input.last() % 2 == 0, "the last extent of {} must be even", input);
  for (std::size_t table = 1; table <= 2; ++table) {
    expect_real(context.type(table), "table");
    require(broadcast(input, context.shape(table)) == input,
            "the table {} does not fit the input {}", context.shape(table), input);
  }
  infer_like_input(context);
}

void Rope::eval(const EvalContext& context) const {
  const Shape& shape = context.output().shape();
  const std::vector<double> values = read_reals(context.input(0));
  const std::vector<double> sines = read_broadcast<double>(context.input(1), shape);
  std::vector<double> results = read_broadcast<double>(context.input(2), shape);
  const std::size_t apart = interleaved ? 1 : static_cast<std::size_t>(shape.last()) / 2;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double turned = i / apart % 2 == 0 ? -values[i + apart] : values[i - apart];
    results[i] = values[i] * results[i] + turned * sines[i];
  }
  write_reals(context.output(), results);
}

}  // namespace neurun::core::ops
