#include "ops/recurrent/rnn.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/recurrent/real_math.h"

namespace neurun::core::ops {
namespace {

constexpr std::size_t kRnnWeights = 1;
constexpr std::size_t kRnnRecurrent = 2;
constexpr std::size_t kRnnBias = 3;
constexpr std::size_t kRnnState = 4;
constexpr std::size_t kRnnAux = 5;
constexpr std::size_t kRnnAuxWeights = 6;
constexpr std::size_t kGruRecurrentBias = 5;

/// Checks the first five inputs of a cell with `gates` sums for each unit. Returns the units.
std::int64_t infer_single_state(InferContext& context, TimeOrder order, std::int64_t gates) {
  context.expect_outputs(2);
  expect_real_or_hybrid(context);
  const Sequence sequence(context.shape(0), order);
  const std::int64_t units = context.shape(kRnnRecurrent).last();
  context.expect_shape(kRnnWeights, {gates * units, context.shape(0).last()});
  context.expect_shape(kRnnRecurrent, {gates * units, units});
  if (context.has(kRnnBias)) context.expect_shape(kRnnBias, {gates * units});
  carry_state(context, kRnnState, 1, sequence.batches(), units);
  return units;
}

/// Weights, and the rows that they multiply.
class RowProduct {
 public:
  RowProduct(const EvalContext& context, std::size_t weights, InputQuantization hybrid)
      : width_(context.has(weights) ? context.input(weights).shape().last() : 0),
        weights_(context, weights, hybrid),
        signal_(width_, hybrid) {}

  /// sums += weights * row `row` of `rows`.
  void add(std::span<const float> rows, std::size_t row, std::span<float> sums) {
    signal_.set(rows.subspan(row * width_, width_));
    weights_.add_product(signal_, sums);
  }

 private:
  std::size_t width_;
  Weights weights_;
  Signal signal_;
};

}  // namespace

void Rnn::infer(InferContext& context) const {
  context.expect_inputs(kRnnBias, kRnnAuxWeights + 1);
  const std::int64_t units = infer_single_state(context, order, 1);
  if (context.has(kRnnAux) || context.has(kRnnAuxWeights)) {
    expect_parallel_sequence(context, kRnnAux);
    context.expect_shape(kRnnAuxWeights, {units, context.shape(kRnnAux).last()});
  }
  context.set_shape(0, with_width(context.shape(0), units));
}

void Rnn::eval(const EvalContext& context) const {
  const std::size_t units = context.output().shape().last();
  const Floats input(context.input(0));
  const Floats aux = optional_floats(context, kRnnAux);
  const Floats bias = optional_floats(context, kRnnBias);
  RowProduct from_input(context, kRnnWeights, hybrid);
  RowProduct from_aux(context, kRnnAuxWeights, hybrid);
  RowProduct from_state(context, kRnnRecurrent, hybrid);
  std::vector<float> state = Floats(context.input(kRnnState)).copy();
  std::vector<float> result(context.output().size());
  Sequence(context.input(0).shape(), order).for_each([&](std::size_t batch, std::size_t row) {
    const std::span<float> sums = row_of(result, row, units);
    start_from_bias(bias, sums);
    from_input.add(input.all(), row, sums);
    from_aux.add(aux.all(), row, sums);
    from_state.add(state, batch, sums);
    activate(activation, sums);
    std::ranges::copy(sums, row_of(state, batch, units).begin());
  });
  write_floats(context.output(0), result);
  write_floats(context.output(1), state);
}

void Gru::infer(InferContext& context) const {
  context.expect_inputs(kRnnBias, kGruRecurrentBias + 1);
  context.expect_rank(0, 3);
  const std::int64_t units = infer_single_state(context, {}, 3);
  if (context.has(kGruRecurrentBias)) context.expect_shape(kGruRecurrentBias, {3 * units});
  context.set_shape(0, {every_step ? context.shape(0)[0] : 1, context.shape(0)[1], units});
}

void Gru::eval(const EvalContext& context) const {
  const std::size_t units = context.output().shape().last();
  const Floats input(context.input(0));
  const Floats bias = optional_floats(context, kRnnBias);
  const Floats recurrent_bias = optional_floats(context, kGruRecurrentBias);
  RowProduct from_input(context, kRnnWeights, InputQuantization::kNone);
  RowProduct from_state(context, kRnnRecurrent, InputQuantization::kNone);
  std::vector<float> state = Floats(context.input(kRnnState)).copy();
  std::vector<float> result(context.output().size());
  std::vector<float> fed(3 * units);
  std::vector<float> recalled(3 * units);
  Sequence(context.input(0).shape(), {}).for_each([&](std::size_t batch, std::size_t row) {
    start_from_bias(bias, fed);
    from_input.add(input.all(), row, fed);
    start_from_bias(recurrent_bias, recalled);
    from_state.add(state, batch, recalled);
    const std::span<float> hidden = row_of(state, batch, units);
    for (std::size_t i = 0; i < units; ++i) {
      const float update = activate(CellActivation::kSigmoid, fed[i] + recalled[i]);
      const float reset = activate(CellActivation::kSigmoid, fed[units + i] + recalled[units + i]);
      const float candidate = std::tanh(fed[2 * units + i] + reset * recalled[2 * units + i]);
      hidden[i] = update * hidden[i] + (1 - update) * candidate;
    }
    if (every_step) std::ranges::copy(hidden, row_of(result, row, units).begin());
  });
  write_floats(context.output(0), every_step ? result : state);
  write_floats(context.output(1), state);
}

}  // namespace neurun::core::ops
