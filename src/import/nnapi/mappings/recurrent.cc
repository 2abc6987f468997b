// Recurrent layers. The caller carries their states from one execution to the next.
#include <algorithm>
#include <numeric>

#include "import/nnapi/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/recurrent/bidirectional.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"

namespace neurun::nnapi {
namespace {

using ops::Lstm;
/// For each input of a node, its position among the operation's inputs.
using Positions = std::vector<std::size_t>;

constexpr std::size_t kRnnTensors = 5;

Positions first_positions(std::size_t count) {
  Positions positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// Gives an LSTM's inputs the normalisation weights that start at `first`.
Positions with_norms(Positions positions, std::size_t first) {
  positions.resize(Lstm::kInputs, SIZE_MAX);
  std::iota(&positions[Lstm::kNormWeights], &positions[Lstm::kAuxInput], first);
  return positions;
}

Positions lstm_positions(std::size_t first_norm) {
  return with_norms(first_positions(Lstm::kNormWeights), first_norm);
}

/// The IR takes a step and a sequence alike, so the rank of the input is checked here.
std::vector<ValueId> cell_inputs(const Translation& t, const Positions& positions,
                                 std::size_t rank) {
  const OperandType& type = t.input_type(0);
  require(type.rank() == 0 || type.rank() == rank, "input 0 is {} but must be of rank {}", type,
          rank);
  std::vector<ValueId> inputs;
  for (const std::size_t position : positions) inputs.push_back(t.optional_input(position));
  return inputs;
}

/// Outputs [first, first + count), of which those that the operation lacks go nowhere.
std::vector<ValueId> outputs_or_spares(Translation& t, std::size_t first, std::size_t count) {
  std::vector<ValueId> outputs;
  for (std::size_t i = first; i < first + count; ++i) {
    outputs.push_back(i < t.output_count() ? t.output(i) : t.temporary_like(t.output()));
  }
  return outputs;
}

ops::CellActivation activation_at(const Translation& t, std::size_t input) {
  return ops::cell_activation(t.integer(input));
}

/// From an activation and the two clips that follow it.
Lstm lstm_at(const Translation& t, std::size_t first) {
  return {.activation = activation_at(t, first),
          .cell_clip = t.real(first + 1),
          .projection_clip = t.real(first + 2)};
}

/// The outputs are one or two results, and then perhaps each direction's `states`.
template <class Cell>
void add_both_directions(Translation& t, Cell cell, bool merge, std::size_t states,
                         core::FunctionRef<Positions(bool backward)> direction) {
  const std::size_t result_count = merge ? 1 : 2;
  require(t.output_count() == result_count || t.output_count() == result_count + 2 * states,
          "it cannot have {} outputs if they are {}merged", t.output_count(), merge ? "" : "not ");
  std::vector<ValueId> results;
  for (const std::size_t side : {0, 1}) {
    cell.order.reverse = side == 1;
    results.push_back(merge ? t.temporary_like(t.output()) : t.output(side));
    std::vector<ValueId> outputs = outputs_or_spares(t, result_count + side * states, states);
    outputs.insert(outputs.begin(), results.back());
    t.add(cell, cell_inputs(t, direction(cell.order.reverse), 3), std::move(outputs));
  }
  if (merge) t.add(ops::Concat{.axis = -1}, results, {t.output()});
}

void lstm_step(Translation& t) {
  t.add(lstm_at(t, 20), cell_inputs(t, lstm_positions(23), 2),
        {t.output(3), t.output(1), t.output(2)});
  // Output 0 is scratch space, a cell state for each gate. Only its shape has a meaning.
  const ValueId zeros = t.temporary_like(t.output());
  t.add(ops::ZerosLike{}, {t.input(Lstm::kCellState)}, {zeros});
  t.add(ops::Concat{.axis = -1}, std::vector(t.has(Lstm::kInputWeights) ? 4 : 3, zeros),
        {t.output()});
}

void lstm_sequence(Translation& t) {
  Lstm lstm = lstm_at(t, 20);
  lstm.order.time_major = t.flag(23);
  t.add(lstm, cell_inputs(t, lstm_positions(24), 3), outputs_or_spares(t, 0, 3));
}

void lstm_both_ways(Translation& t) {
  Lstm lstm = lstm_at(t, 48);
  lstm.order.time_major = t.flag(52);
  add_both_directions(t, lstm, t.flag(51), 2, [&](bool backward) {
    return with_norms(ops::lstm_direction(backward, [&](std::size_t i) { return t.has(i); }),
                      backward ? 57 : 53);
  });
}

void quantized_lstm(Translation& t) {
  t.expect_same_quantization(Lstm::kOutputState, 0);
  t.expect_same_quantization(Lstm::kCellState, 1);
  const Lstm lstm{.cell_clip = t.real(24),
                  .projection_clip = t.real(25),
                  .intermediates = {.gate_scales = {t.real(26), t.real(27), t.real(28), t.real(29)},
                                    .hidden_scale = t.real(31),
                                    .hidden_zero_point = t.integer(30)}};
  t.add(lstm, cell_inputs(t, lstm_positions(Lstm::kNormWeights), 2),
        {t.output(2), t.output(0), t.output(1)});
}

ValueId joined_along(Translation& t, std::int32_t axis, std::vector<ValueId> parts) {
  const ValueId whole = t.temporary_like(parts[0]);
  t.add(ops::Concat{.axis = axis}, std::move(parts), {whole});
  return whole;
}

void quantized_16bit_lstm(Translation& t) {
  enum Input : std::uint8_t { kWeights = 1, kRecurrent = 5, kBiases = 9, kCell = 13, kOutput = 14 };
  for (const std::size_t input : {std::size_t{0}, std::size_t{kOutput}}) {
    require(t.input_type(input).scale == 0x1p-7F && t.input_type(input).zero_point == 128,
            "input {} must have the scale 1/128 and the zero point 128", input);
  }
  for (std::size_t input = kWeights; input < kBiases; ++input) {
    require(t.input_type(input).same_encoding(t.input_type(kWeights)),
            "input {} must have the scale and zero point of input 1", input);
  }
  t.expect_same_quantization(kCell, 0);
  t.expect_same_quantization(kOutput, 1);
  const auto of_all_gates = [&](std::size_t first) {
    return joined_along(t, 0,
                        {t.input(first + Lstm::kInputGate), t.input(first + Lstm::kCellGate),
                         t.input(first + Lstm::kForgetGate), t.input(first + Lstm::kOutputGate)});
  };
  // Android cuts the fused matrix up with the "recurrent" columns first, although it is the input
  // that comes first in the vector which the matrix multiplies. Its clients do the same.
  const ValueId weights = joined_along(t, 1, {of_all_gates(kRecurrent), of_all_gates(kWeights)});
  const ValueId bias = of_all_gates(kBiases);
  t.add(ops::FusedLstmStep{}, {t.input(0), t.input(kOutput), weights, bias, t.input(kCell)},
        {t.output(1), t.output(0), t.temporary(DType::kUInt8), t.temporary(DType::kInt16)});
}

void rnn_step(Translation& t) {
  t.add(ops::Rnn{.activation = activation_at(t, 5)},
        cell_inputs(t, first_positions(kRnnTensors), 2), {t.output(1), t.output(0)});
}

void rnn_sequence(Translation& t) {
  const std::int32_t time_major = t.integer(6);
  require(time_major == 0 || time_major == 1, "input 6 is {} but must be 0 or 1", time_major);
  t.add(ops::Rnn{.activation = activation_at(t, 5), .order = {.time_major = time_major == 1}},
        cell_inputs(t, first_positions(kRnnTensors), 3), outputs_or_spares(t, 0, 2));
}

void rnn_both_ways(Translation& t) {
  const ops::Rnn rnn{.activation = activation_at(t, 12), .order = {.time_major = t.flag(13)}};
  add_both_directions(t, rnn, t.flag(14), 1, [&](bool backward) {
    return ops::rnn_direction(backward, [&](std::size_t i) { return t.has(i); });
  });
}

void svdf(Translation& t) {
  t.add(ops::Svdf{.rank = t.integer(5), .activation = activation_at(t, 6), .state_has_gap = true},
        {t.input(0), t.input(1), t.input(2), t.optional_input(3), t.input(4)},
        {t.output(1), t.output(0)});
}

}  // namespace

void add_recurrent_mappings(OperationTable& table) {
  table.add(ANEURALNETWORKS_LSTM, kFloats, {kT.rank(2), kT * 19, kInt, kReal * 2, kMayEnd, kT * 4},
            {kT * 4}, lstm_step);
  table.add(ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, kFloats,
            {kT.rank(3), kT * 19, kInt, kReal * 2, kFlag, kT * 4}, {kT, kMayEnd, kT * 2},
            lstm_sequence);
  table.add(ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM, kFloats,
            {kT.rank(3), kT * 47, kInt, kReal * 2, kFlag, kFlag, kT * 8},
            {kT, kMayEnd, kT, kMayEnd, kT * 3, kMayEnd, kT}, lstm_both_ways);
  table.add(ANEURALNETWORKS_QUANTIZED_LSTM, kQ8Signed,
            {kT.rank(2), Slot(kQ8Symmetric) * 8, Slot(kQ16Symmetric) * 3, Slot(kI32) * 4,
             kQ8Symmetric, kI32, kT, Slot(kQ16Symmetric) * 5, kReal * 6, kInt, kReal},
            {kT, kQ16Symmetric, kT}, quantized_lstm);
  table.add(ANEURALNETWORKS_QUANTIZED_16BIT_LSTM, kQ8Unsigned,
            {kT.rank(2) * 9, Slot(kI32) * 4, kQ16Symmetric, kT}, {kQ16Symmetric, kT},
            quantized_16bit_lstm);
  table.add(ANEURALNETWORKS_RNN, kFloats, {kT.rank(2), kT * 4, kInt}, {kT * 2}, rnn_step);
  table.add(ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN, kFloats, {kT.rank(3), kT * 4, kInt, kInt},
            {kT, kMayEnd, kT}, rnn_sequence);
  table.add(ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN, kFloats,
            {kT.rank(3), kT * 11, kInt, kFlag, kFlag}, {kT, kMayEnd, kT, kMayEnd, kT, kMayEnd, kT},
            rnn_both_ways);
  table.add(ANEURALNETWORKS_SVDF, kFloats, {kT.rank(2), kT * 4, kInt, kInt}, {kT * 2}, svdf);
}

}  // namespace neurun::nnapi
