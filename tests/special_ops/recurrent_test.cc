#include <cmath>

#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"
#include "runner.h"

namespace neurun::core::ops {
namespace {

double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }

/// One unit over three steps. Every gate's sum is 0.5 * input - 0.25 * output + 0.125.
class OneUnitLstm : public SpecialOps {
 protected:
  static Inputs tensors(const TensorType& signal, const TensorType& weight, const TensorType& bias,
                        const TensorType& cell) {
    Inputs inputs(Lstm::kInputs);
    inputs[Lstm::kInput] = data(signal.with_shape({3, 1, 1}), kSteps);
    for (std::size_t gate = 0; gate < Lstm::kGates; ++gate) {
      inputs[Lstm::kInputWeights + gate] = data(weight.with_shape({1, 1}), {0.5});
      inputs[Lstm::kRecurrentWeights + gate] = data(weight.with_shape({1, 1}), {-0.25});
      inputs[Lstm::kBiases + gate] = data(bias.with_shape({1}), {0.125});
    }
    inputs[Lstm::kOutputState] = data(signal.with_shape({1, 1}), {0.25});
    inputs[Lstm::kCellState] = data(cell.with_shape({1, 1}), {0.5});
    return inputs;
  }
  static Inputs float_tensors() { return tensors(kFloat, kFloat, kFloat, kFloat); }

  static void expect_textbook_result(const std::vector<Data>& got, double tolerance) {
    Reals outputs;
    double output = 0.25;
    double cell = 0.5;
    for (const double x : kSteps) {
      const double sum = 0.5 * x - 0.25 * output + 0.125;
      cell = sigmoid_of(sum) * (cell + std::tanh(sum));
      output = sigmoid_of(sum) * std::tanh(cell);
      outputs.push_back(output);
    }
    expect_values(got[0], {3, 1, 1}, outputs, tolerance);
    expect_values(got[1], {1, 1}, {output}, tolerance);
    expect_values(got[2], {1, 1}, {cell}, tolerance);
  }

  static inline const Reals kSteps = {0.75, -0.5, 0.25};
  static inline const TensorType kWeight{DType::kInt8, {}, {0x1p-7F}};
  static inline const TensorType kCell{DType::kInt16, {}, {0x1p-12F}};
};

TEST_F(OneUnitLstm, FloatAndHybridFollowTheTextbook) {
  const std::vector outputs(3, kFloat);
  expect_textbook_result(run(Lstm{}, float_tensors(), outputs), 1e-6);
  const Inputs hybrid = tensors(kFloat, kWeight, kFloat, kFloat);
  for (const auto quantization :
       {InputQuantization::kNone, InputQuantization::kSymmetric, InputQuantization::kAsymmetric}) {
    expect_textbook_result(run(Lstm{.hybrid = quantization}, hybrid, outputs), 1e-6);
  }
}

TEST_F(OneUnitLstm, IntegersFollowTheTextbookWithinTheirSteps) {
  const auto check = [&](const TensorType& signal, DType bias, double tolerance) {
    const Lstm lstm{.intermediates = {.hidden_scale = signal.quant.scale,
                                      .hidden_zero_point = signal.quant.zero_point}};
    const Inputs inputs = tensors(signal, kWeight, {bias, {}, {signal.quant.scale / 128}}, kCell);
    expect_textbook_result(run(lstm, inputs, {signal, signal, kCell}), tolerance);
  };
  check({DType::kInt8, {}, {0x1p-7F, 5}}, DType::kInt32, 0x1p-7);
  check({DType::kInt16, {}, {0x1p-15F}}, DType::kInt64, 1e-3);
}

TEST_F(OneUnitLstm, RefusesTensorsThatDoNotBelongTogether) {
  const auto refuse = [&](std::size_t input, const std::optional<Data>& value,
                          std::string_view cause) {
    Inputs inputs = float_tensors();
    inputs[input] = value;
    expect_refusal(Lstm{}, inputs, {kFloat, kFloat, kFloat}, cause);
  };
  refuse(Lstm::kInput, floats({3}), "rank 2 or 3");
  refuse(Lstm::kInput, floats({3, 2, 1}), "there are 2 batches of 1");
  refuse(Lstm::kInputWeights, std::nullopt, "input 5 is given without");
  refuse(Lstm::kInputWeights + 1, floats({1, 2}), "must have [1,1]");
  refuse(Lstm::kInputWeights + 1, ints({1, 1}), "must be float, or 8-bit");
  refuse(Lstm::kBiases + 2, std::nullopt, "input 14 is missing");
  refuse(Lstm::kPeepholes, floats({1}), "input 9 is given without");
  refuse(Lstm::kNormWeights + 1, floats({1}), "input 20 is missing");
  refuse(Lstm::kProjectionBias, floats({1}), "input 17 is given without");
  refuse(Lstm::kAuxInput, floats({3, 1, 1}), "input 25 is missing");
  expect_refusal(Lstm{.cell_clip = -1}, float_tensors(), {kFloat, kFloat, kFloat}, "negative");
  const TensorType odd_cell{DType::kInt16, {}, {0.001F}};
  expect_refusal(Lstm{}, tensors(kWeight, kWeight, kInt, odd_cell), {kWeight, kWeight, odd_cell},
                 "power of two");
}

TEST_F(SpecialOps, AnRnnRunsInEitherOrderAndLayout) {
  // state = input + 10 * state, on the rows (1, 2) and (3, 4).
  const Inputs inputs = {floats({2, 2, 1}, {1, 2, 3, 4}), floats({1, 1}, {1}), floats({1, 1}, {10}),
                         floats({1}), floats({2, 1})};
  const auto check = [&](TimeOrder order, const Reals& outputs, const Reals& state) {
    const auto got = run(Rnn{CellActivation::kNone, order}, inputs, {kFloat, kFloat});
    expect_values(got[0], {2, 2, 1}, outputs);
    expect_values(got[1], {2, 1}, state);
  };
  check({.time_major = true}, {1, 2, 13, 24}, {13, 24});
  check({.time_major = false}, {1, 12, 3, 34}, {12, 34});
  check({.time_major = true, .reverse = true}, {31, 42, 3, 4}, {31, 42});
  check({.time_major = false, .reverse = true}, {21, 2, 43, 4}, {21, 43});
}

TEST_F(SpecialOps, ASequenceOfNoStepsKeepsItsState) {
  const Inputs inputs = {
      floats({0, 1, 1}), floats({1, 1}), floats({1, 1}), {}, floats({1, 1}, {5})};
  expect_values(run(Rnn{}, inputs, {kFloat, kFloat})[1], {1, 1}, {5});
}

TEST_F(SpecialOps, AGruResetsItsRecurrentBiasToo) {
  const Inputs inputs = {floats({1, 1, 1}, {1}),    floats({3, 1}, {0.1, 0.2, 0.3}),
                         floats({3, 1}, {1, 2, 3}), {},
                         floats({1, 1}, {0.5}),     floats({3}, {0, 0, -1})};
  const double update = sigmoid_of(0.6);
  expect_values(run(Gru{}, inputs, {kFloat, kFloat})[0], {1, 1, 1},
                {update * 0.5 + (1 - update) * std::tanh(0.3 + sigmoid_of(1.2) * 0.5)});
}

TEST_F(SpecialOps, AnSvdfKeepsItsMemoryInEitherForm) {
  const Inputs inputs = {floats({1, 1}, {2}), floats({1, 1}, {2}), floats({1, 3}, {100, 10, 1}),
                         floats({1}, {0.5}), floats({1, 3}, {1, 2, 3})};
  const auto plain = run(Svdf{}, inputs, {kFloat, kFloat});
  expect_values(plain[0], {1, 1}, {234.5});
  expect_values(plain[1], {1, 3}, {2, 3, 4});
  const auto gapped = run(Svdf{.state_has_gap = true}, inputs, {kFloat, kFloat});
  expect_values(gapped[0], {1, 1}, {124.5});
  expect_values(gapped[1], {1, 3}, {2, 4, 0});
  for (const int rank : {0, 2})
    expect_refusal(Svdf{rank}, inputs, {kFloat, kFloat}, "does not divide");
}

TEST(FixedPoint, AMultiplierRoundsTwiceAndSaturates) {
  EXPECT_EQ(Multiplier(0.5)(-3), -1);   // The product's half goes up,
  EXPECT_EQ(Multiplier(0.25)(-6), -2);  // the shift's away from zero,
  EXPECT_EQ(Multiplier(0.25)(5), 2);    // and so 1.25 becomes 3 / 2 and then 2.
  EXPECT_EQ(Multiplier(0x1p30)(INT64_MIN), INT32_MIN);
  EXPECT_EQ(Multiplier(1e-20)(INT32_MAX), 0);
  for (const int value : {2, 100, 12345, INT32_MAX}) {
    // Five rounds of Newton's method, which is what the formats prescribe, give about six digits.
    EXPECT_NEAR(Multiplier::inverse_root(value)(1 << 30) * std::sqrt(value) / (1 << 30), 1, 5e-5);
  }
}

}  // namespace
}  // namespace neurun::core::ops
