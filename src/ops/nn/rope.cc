#include "ops/nn/rope.h"

#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// What a table broadcasts to.
Shape whole_table(Shape input, std::int64_t turning, const Shape& table) {
  input[input.rank() - 1] = table.last() == turning / 2 ? table.last() : turning;
  return input;
}

}  // namespace

void Rope::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
  expect_rank_at_least(context, 0, 1);
  const Shape& input = context.shape(0);
  const std::int64_t turning = width_in(input);
  require(turning % 2 == 0, "the {} elements that turn in each row of {} must be even", turning,
          input);
  require(turning >= 0 && turning <= input.last(), "it cannot turn {} elements in each row of {}",
          turning, input);
  for (std::size_t table = 1; table <= 2; ++table) {
    expect_real(context.type(table), "table");
    const Shape whole = whole_table(input, turning, context.shape(table));
    require(broadcast(whole, context.shape(table)) == whole,
            "the table {} does not fit the input {}", context.shape(table), input);
  }
  infer_like_input(context);
}

void Rope::eval(const EvalContext& context) const {
  const Shape& shape = context.output().shape();
  const auto turning = static_cast<std::size_t>(width_in(shape));
  const auto columns = static_cast<std::size_t>(shape.last());
  const std::size_t apart = interleaved ? 1 : turning / 2;
  const auto table = [&](std::size_t index) {
    const Shape whole = whole_table(shape, width_in(shape), context.input(index).shape());
    return [&, entries = read_broadcast<double>(context.input(index), whole),
            count = static_cast<std::size_t>(whole.last())](std::size_t row, std::size_t column) {
      const std::size_t pair = interleaved ? column / 2 : column % apart;
      return entries[row * count + (count == turning ? column : pair)];
    };
  };
  const auto sine = table(1);
  const auto cosine = table(2);
  const std::vector<double> values = read_reals(context.input(0));
  std::vector<double> results = values;
  for (std::size_t row = 0; row < values.size() / columns; ++row) {
    for (std::size_t column = 0; column < turning; ++column) {
      const std::size_t i = row * columns + column;
      const double turned = column / apart % 2 == 0 ? -values[i + apart] : values[i - apart];
      results[i] = values[i] * cosine(row, column) + turned * sine(row, column);
    }
  }
  write_reals(context.output(), results);
}

}  // namespace neurun::core::ops
