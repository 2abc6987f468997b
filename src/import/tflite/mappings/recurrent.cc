// Recurrent layers. Their states are variable tensors.
#include <array>
#include <numeric>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/recurrent/bidirectional.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"
#include "ops/tensor/join.h"

namespace neurun::core::tflite {
namespace {

using ops::Lstm;
/// For each input of a node, its position among the operator's inputs.
using Positions = std::vector<std::size_t>;

constexpr std::size_t kCellStateInput = 4;  ///< Of an RNN or SVDF.

ops::CellActivation read_cell_activation(const Table& options, int slot) {
  return ops::cell_activation(static_cast<std::int64_t>(read_activation(options, slot)));
}

ops::InputQuantization read_cell_hybrid(const OperatorImport& op, const Table& options,
                                        int asymmetric_slot) {
  const bool is_asymmetric = options.flag(asymmetric_slot);
  // Input 2 is a matrix that every cell has.
  if (!is_float(op.input_type(0).dtype) || !is_8_bit(op.input_type(2).dtype)) {
    return ops::InputQuantization::kNone;
  }
  return is_asymmetric ? ops::InputQuantization::kAsymmetric : ops::InputQuantization::kSymmetric;
}

Positions in_order(const OperatorImport& op, std::size_t most) {
  require(op.input_count() <= most, "it has {} inputs, but takes at most {}", op.input_count(),
          most);
  Positions positions(most);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// Adds a cell whose outputs are `result` and then the next values of its inputs `states`.
void emit_cell(OperatorImport& op, Op cell, const Positions& positions,
               std::initializer_list<std::size_t> states, ValueId result) {
  std::vector<ValueId> inputs;
  for (const std::size_t position : positions) inputs.push_back(op.hybrid_weights(position));
  std::vector<ValueId> outputs = {result};
  for (const std::size_t state : states) outputs.push_back(op.next_state(positions[state]));
  op.emit(std::move(cell), std::move(inputs), std::move(outputs));
}

void emit_cell(OperatorImport& op, const Lstm& lstm, const Positions& positions, ValueId result) {
  emit_cell(op, lstm, positions, {Lstm::kOutputState, Lstm::kCellState}, result);
}

void emit_cell(OperatorImport& op, const ops::Rnn& rnn, const Positions& positions,
               ValueId result) {
  emit_cell(op, rnn, positions, {kCellStateInput}, result);
}

template <class Cell>
void emit_both_directions(OperatorImport& op, Cell cell, bool merge,
                          Positions (*direction)(bool backward, ops::HasInput has)) {
  const auto has = [&](std::size_t input) { return op.optional_input(input) != kOmitted; };
  std::vector<ValueId> results;
  for (const bool backward : {false, true}) {
    cell.order.reverse = backward;
    results.push_back(merge ? op.temporary(op.output_type()) : op.output(results.size()));
    emit_cell(op, cell, direction(backward, has), results.back());
  }
  if (merge) op.emit(ops::Concat{.axis = -1}, results, {op.output()});
}

Lstm::Intermediates read_intermediates(const OperatorImport& op) {
  const std::vector<TensorType> types = op.intermediates();
  if (types.size() > Lstm::kGates + 1) {
    fail(ErrorCode::kUnsupported, "an integer LSTM with 8-bit gates ({} intermediates)",
         types.size());
  }
  // Without a projection the hidden state is the output state, and some files describe only that.
  Quantization hidden;
  if (op.optional_input(Lstm::kProjection) == kOmitted)
    hidden = op.input_type(Lstm::kOutputState).quant;
  Lstm::Intermediates intermediates;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (i < Lstm::kGates) {
      intermediates.gate_scales[i] = types[i].quant.scale;
    } else if (types[i].is_quantized()) {
      hidden = types[i].quant;
    }
  }
  intermediates.hidden_scale = hidden.scale;
  intermediates.hidden_zero_point = hidden.zero_point;
  return intermediates;
}

/// The options of every LSTM operator start alike.
Lstm read_lstm(const OperatorImport& op, const Table& options, int asymmetric_slot) {
  enum Slot : std::uint8_t { kActivation, kCellClip, kProjectionClip };
  const bool is_real = is_float(op.input_type(0).dtype);
  return {.activation = read_cell_activation(options, kActivation),
          .cell_clip = options.real(kCellClip),
          .projection_clip = options.real(kProjectionClip),
          .hybrid = read_cell_hybrid(op, options, asymmetric_slot),
          .intermediates = is_real ? Lstm::Intermediates{} : read_intermediates(op)};
}

void import_fused_lstm(OperatorImport& op) {
  op.emit(ops::FusedLstmStep{});
  op.emit(ops::Cast{}, {op.output(0)}, {op.next_state(1)});
  op.emit(ops::Cast{}, {op.output(1)}, {op.next_state(4)});
}

void import_lstm(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation, kCellClip, kProjectionClip, kIsFused, kAsymmetric };
  const Table options = op.options(Options::kLstm);
  if (options.flag(kIsFused)) {
    // That kernel is one fixed formula.
    options.pass_over({kActivation, kCellClip, kProjectionClip, kAsymmetric});
    import_fused_lstm(op);
  } else {
    emit_cell(op, read_lstm(op, options, kAsymmetric), in_order(op, Lstm::kAuxInput), op.output());
  }
}

void import_sequence_lstm(OperatorImport& op) {
  enum Slot : std::uint8_t { kTimeMajor = 3, kAsymmetric, kDiagonal };
  const Table options = op.options(Options::kUnidirectionalSequenceLstm);
  options.pass_over({kDiagonal});  // The rank of the recurrent weights tells it.
  Lstm lstm = read_lstm(op, options, kAsymmetric);
  lstm.order.time_major = options.flag(kTimeMajor);
  emit_cell(op, lstm, in_order(op, Lstm::kAuxInput), op.output());
}

void import_bidirectional_lstm(OperatorImport& op) {
  enum Slot : std::uint8_t { kMerge = 3, kTimeMajor, kAsymmetric };
  const Table options = op.options(Options::kBidirectionalSequenceLstm);
  Lstm lstm = read_lstm(op, options, kAsymmetric);
  lstm.order.time_major = options.flag(kTimeMajor, true);
  emit_both_directions(op, lstm, options.flag(kMerge), ops::lstm_direction);
}

void import_rnn(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation, kAsymmetric };
  const Table options = op.options(Options::kRnn);
  const ops::Rnn rnn{.activation = read_cell_activation(options, kActivation),
                     .hybrid = read_cell_hybrid(op, options, kAsymmetric)};
  emit_cell(op, rnn, in_order(op, kCellStateInput + 1), op.output());
}

/// The options of both sequence RNN operators start alike.
ops::Rnn read_sequence_rnn(const OperatorImport& op, const Table& options, int asymmetric_slot) {
  enum Slot : std::uint8_t { kTimeMajor, kActivation };
  return {.activation = read_cell_activation(options, kActivation),
          .order = {.time_major = options.flag(kTimeMajor)},
          .hybrid = read_cell_hybrid(op, options, asymmetric_slot)};
}

void import_sequence_rnn(OperatorImport& op) {
  enum Slot : std::uint8_t { kAsymmetric = 2 };
  emit_cell(op, read_sequence_rnn(op, op.options(Options::kSequenceRnn), kAsymmetric),
            in_order(op, kCellStateInput + 1), op.output());
}

void import_bidirectional_rnn(OperatorImport& op) {
  enum Slot : std::uint8_t { kMerge = 2, kAsymmetric };
  const Table options = op.options(Options::kBidirectionalSequenceRnn);
  emit_both_directions(op, read_sequence_rnn(op, options, kAsymmetric), options.flag(kMerge),
                       ops::rnn_direction);
}

void import_svdf(OperatorImport& op) {
  enum Slot : std::uint8_t { kRank, kActivation, kAsymmetric };
  const Table options = op.options(Options::kSvdf);
  const ops::Svdf svdf{.rank = options.integer(kRank),
                       .activation = read_cell_activation(options, kActivation),
                       .hybrid = read_cell_hybrid(op, options, kAsymmetric)};
  emit_cell(op, svdf, in_order(op, kCellStateInput + 1), {kCellStateInput}, op.output());
}

/// Circle's tools run a GRU along the first axis and with tanh, whatever its other options say.
/// Its state is only where each run starts from.
void import_gru(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation, kEveryStep, kTimeMajor };
  enum Input : std::uint8_t { kInput, kRecurrent, kRecurrentBias, kWeights, kBias, kState };
  const Table options = op.options(Options::kGru);
  options.pass_over({kActivation, kTimeMajor});
  op.emit(ops::Gru{.every_step = options.flag(kEveryStep)},
          {op.input(kInput), op.input(kWeights), op.input(kRecurrent), op.optional_input(kBias),
           op.input(kState), op.optional_input(kRecurrentBias)},
          {op.output(), op.temporary(op.output_type())});
}

constexpr std::array kRecurrentMappings = {
    Mapping{"BIDIRECTIONAL_SEQUENCE_LSTM", import_bidirectional_lstm},
    Mapping{"BIDIRECTIONAL_SEQUENCE_RNN", import_bidirectional_rnn},
    Mapping{"GRU", import_gru},
    Mapping{"LSTM", import_lstm},
    Mapping{"RNN", import_rnn},
    Mapping{"SVDF", import_svdf},
    Mapping{"UNIDIRECTIONAL_SEQUENCE_LSTM", import_sequence_lstm},
    Mapping{"UNIDIRECTIONAL_SEQUENCE_RNN", import_sequence_rnn},
};

}  // namespace

std::span<const Mapping> recurrent_mappings() { return kRecurrentMappings; }

}  // namespace neurun::core::tflite
