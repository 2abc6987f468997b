#include "ops/recurrent/rnn.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/recurrent/real_math.h"

namespace neurun::core::ops {
namespace {

using Shared = SingleStateInputs;

/// Checks the inputs of a cell with `gates` sums for each unit. Returns the units.
std::int64_t infer_single_state(InferContext& context, TimeOrder order, std::int64_t gates,
                                std::size_t lengths) {
  context.expect_inputs(Shared::kBias, lengths + 1);
  context.expect_outputs(2);
  expect_real_or_hybrid(context, lengths);
  const Sequence sequence(context.shape(0), order);
  expect_lengths(context, lengths, sequence);
  const std::int64_t units = context.shape(Shared::kRecurrentWeights).last();
  context.expect_shape(Shared::kWeights, {gates * units, context.shape(0).last()});
  context.expect_shape(Shared::kRecurrentWeights, {gates * units, units});
  if (context.has(Shared::kBias)) context.expect_shape(Shared::kBias, {gates * units});
  carry_state(context, Shared::kState, 1, sequence.batches(), units);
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
  const std::int64_t units = infer_single_state(context, order, 1, kLengths);
  if (context.has(kAuxInput) || context.has(kAuxWeights)) {
    expect_parallel_sequence(context, kAuxInput);
    context.expect_shape(kAuxWeights, {units, context.shape(kAuxInput).last()});
  }
  context.set_shape(0, with_width(context.shape(0), units));
}

void Rnn::eval(const EvalContext& context) const {
  const std::size_t units = context.output().shape().last();
  const Floats input(context.input(0));
  const Floats aux = optional_floats(context, kAuxInput);
  const Floats bias = optional_floats(context, Shared::kBias);
  RowProduct from_input(context, Shared::kWeights, hybrid);
  RowProduct from_aux(context, kAuxWeights, hybrid);
  RowProduct from_state(context, Shared::kRecurrentWeights, hybrid);
  const std::span<const std::int32_t> lengths = optional_lengths(context, kLengths);
  std::vector<float> state = first_state(context, Shared::kState, 1, lengths);
  std::vector<float> result(context.output().size());
  const auto step = [&](std::size_t batch, std::size_t row) {
    const std::span<float> sums = row_of(result, row, units);
    start_from_bias(bias, sums);
    from_input.add(input.all(), row, sums);
    from_aux.add(aux.all(), row, sums);
    from_state.add(state, batch, sums);
    for (float& sum : sums) sum = activate(activation, clip_magnitude(sum, sum_clip));
    std::ranges::copy(sums, row_of(state, batch, units).begin());
  };
  Sequence(context.input(0).shape(), order).for_each(step, lengths);
  write_floats(context.output(0), result);
  write_floats(context.output(1), state);
}

void Gru::infer(InferContext& context) const {
  const std::int64_t units = infer_single_state(context, order, 3, kLengths);
  context.expect_rank(0, 3);
  if (context.has(kRecurrentBias)) context.expect_shape(kRecurrentBias, {3 * units});
  const std::int64_t batches = Sequence(context.shape(0), order).batches();
  context.set_shape(0, every_step ? with_width(context.shape(0), units) : Shape{1, batches, units});
}

void Gru::eval(const EvalContext& context) const {
  const std::size_t units = context.output().shape().last();
  const Floats input(context.input(0));
  const Floats bias = optional_floats(context, Shared::kBias);
  const Floats recurrent_bias = optional_floats(context, kRecurrentBias);
  RowProduct from_input(context, Shared::kWeights, InputQuantization::kNone);
  RowProduct from_state(context, Shared::kRecurrentWeights, InputQuantization::kNone);
  const std::span<const std::int32_t> lengths = optional_lengths(context, kLengths);
  std::vector<float> state = first_state(context, Shared::kState, 1, lengths);
  std::vector<float> result(context.output().size());
  std::vector<float> fed(3 * units);
  std::vector<float> recalled(3 * units);
  std::vector<float> reset(units);
  std::vector<float> after_reset(3 * units);
  const auto gate = [&](std::size_t i) {
    return activate(gate_activation, clip_magnitude(fed[i] + recalled[i], sum_clip));
  };
  const auto step = [&](std::size_t batch, std::size_t row) {
    start_from_bias(bias, fed);
    from_input.add(input.all(), row, fed);
    start_from_bias(recurrent_bias, recalled);
    from_state.add(state, batch, recalled);
    const std::span<float> hidden = row_of(state, batch, units);
    for (std::size_t i = 0; i < units; ++i)
      reset[i] = gate(units + i) * (resets_sum ? recalled[2 * units + i] : hidden[i]);
    if (!resets_sum) {
      start_from_bias(recurrent_bias, after_reset);
      from_state.add(reset, 0, after_reset);
    }
    for (std::size_t i = 0; i < units; ++i) {
      const float sum = fed[2 * units + i] + (resets_sum ? reset[i] : after_reset[2 * units + i]);
      const float update = gate(i);
      hidden[i] =
          update * hidden[i] + (1 - update) * activate(activation, clip_magnitude(sum, sum_clip));
    }
    if (every_step) std::ranges::copy(hidden, row_of(result, row, units).begin());
  };
  Sequence(context.input(0).shape(), order).for_each(step, lengths);
  write_floats(context.output(0), every_step ? result : state);
  write_floats(context.output(1), state);
}

}  // namespace neurun::core::ops
