// The float and hybrid LSTM cell.
#include <algorithm>
#include <cmath>

#include "ops/recurrent/lstm.h"
#include "ops/recurrent/real_math.h"

namespace neurun::core::ops {
namespace {

/// To a mean of zero and a variance of one.
void standardize(std::span<float> values) {
  const auto count = static_cast<float>(values.size());
  float sum = 0;
  for (const float value : values) sum += value;
  for (float& value : values) value -= sum / count;
  const float factor = 1 / std::sqrt(dot(values, values.data()) / count + 1e-8F);
  for (float& value : values) value *= factor;
}

class RealLstmCell {
 public:
  RealLstmCell(const Lstm& op, const EvalContext& context, std::size_t units, std::size_t outputs)
      : op_(op),
        coupled_(!context.has(Lstm::kInputWeights)),
        projection_(context, Lstm::kProjection, op.hybrid),
        projection_bias_(optional_floats(context, Lstm::kProjectionBias)),
        input_(context.input(Lstm::kInput).shape().last(), op.hybrid),
        aux_(context.has(Lstm::kAuxInput) ? context.input(Lstm::kAuxInput).shape().last() : 0,
             op.hybrid),
        output_(outputs, op.hybrid),
        cell_(units, InputQuantization::kNone),
        hidden_(units, op.hybrid) {
    for (std::size_t gate = coupled_ ? 1 : 0; gate < Lstm::kGates; ++gate) {
      gates_[gate] = {.input = {context, Lstm::kInputWeights + gate, op.hybrid},
                      .aux = {context, Lstm::kAuxWeights + gate, op.hybrid},
                      .recurrent = {context, Lstm::kRecurrentWeights + gate, op.hybrid},
                      .peephole = {context, Lstm::peephole_of(gate), op.hybrid},
                      .norm = optional_floats(context, Lstm::kNormWeights + gate),
                      .bias = optional_floats(context, Lstm::kBiases + gate),
                      .values = std::vector<float>(units)};
    }
  }

  /// Moves `output` and `cell` on by a step.
  void step(std::span<const float> input, std::span<const float> aux, std::span<float> output,
            std::span<float> cell) {
    input_.set(input);
    aux_.set(aux);
    output_.set(output);
    cell_.set(cell);
    update_cell(cell);
    const std::span<float> hidden = compute_gate(Lstm::kOutputGate);
    const CellFunction squash = op_.state_activation.value_or(op_.activation);
    for (std::size_t i = 0; i < cell.size(); ++i) hidden[i] *= activate(squash, cell[i]);
    project(hidden, output);
  }

 private:
  struct Gate {
    Weights input;
    Weights aux;
    Weights recurrent;
    Weights peephole;
    Floats norm;
    Floats bias;
    std::vector<float> values;
  };

  std::span<float> compute_gate(Lstm::Gate which) {
    Gate& gate = gates_[which];
    const std::span<float> sums = gate.values;
    if (gate.norm.empty()) {
      start_from_bias(gate.bias, sums);
    } else {
      std::ranges::fill(sums, 0.0F);
    }
    gate.input.add_product(input_, sums);
    gate.aux.add_product(aux_, sums);
    gate.recurrent.add_product(output_, sums);
    gate.peephole.add_product(cell_, sums);
    if (!gate.norm.empty()) {
      standardize(sums);
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] * gate.norm[i] + gate.bias[i];
    }
    for (float& sum : sums) sum = clip_magnitude(sum, op_.sum_clip);
    activate(which == Lstm::kCellGate ? op_.activation : op_.gate_activation, sums);
    return sums;
  }

  void update_cell(std::span<float> cell) {
    const std::span<float> admit = coupled_ ? std::span<float>() : compute_gate(Lstm::kInputGate);
    const std::span<float> keep = compute_gate(Lstm::kForgetGate);
    const std::span<float> fresh = compute_gate(Lstm::kCellGate);
    for (std::size_t i = 0; i < cell.size(); ++i) {
      const float share = coupled_ ? 1 - keep[i] : admit[i];
      const float kept = op_.forgets_as_it_admits ? 1 - share : keep[i];
      cell[i] = clip_magnitude(kept * cell[i] + share * fresh[i], op_.cell_clip);
    }
  }

  void project(std::span<const float> hidden, std::span<float> output) {
    if (projection_.empty()) {
      std::ranges::copy(hidden, output.begin());
      return;
    }
    hidden_.set(hidden);
    start_from_bias(projection_bias_, output);
    projection_.add_product(hidden_, output);
    for (float& value : output) value = clip_magnitude(value, op_.projection_clip);
  }

  const Lstm& op_;
  bool coupled_;
  std::array<Gate, Lstm::kGates> gates_;
  Weights projection_;
  Floats projection_bias_;
  Signal input_;
  Signal aux_;
  Signal output_;
  Signal cell_;
  Signal hidden_;
};

}  // namespace

void Lstm::eval_real(const EvalContext& context) const {
  const Sequence sequence(context.input(kInput).shape(), order);
  const Floats input(context.input(kInput));
  const Floats aux = optional_floats(context, kAuxInput);
  const std::size_t width = context.input(kInput).shape().last();
  const std::size_t aux_width = aux.empty() ? 0 : context.input(kAuxInput).shape().last();
  const std::size_t units = context.input(kBiases + kOutputGate).size();
  const std::size_t outputs = context.output().shape().last();
  const std::span<const std::int32_t> lengths = optional_lengths(context, kLengths);
  std::vector<float> output_state = first_state(context, kOutputState, 1, lengths);
  std::vector<float> cell_state = first_state(context, kCellState, 2, lengths);
  std::vector<float> result(context.output().size());

  RealLstmCell cell(*this, context, units, outputs);
  const auto step = [&](std::size_t batch, std::size_t row) {
    const std::span<float> output = row_of(output_state, batch, outputs);
    cell.step(input.row(row, width), aux.row(row, aux_width), output,
              row_of(cell_state, batch, units));
    std::ranges::copy(output, row_of(result, row, outputs).begin());
  };
  sequence.for_each(step, lengths);
  write_floats(context.output(0), result);
  write_floats(context.output(1), output_state);
  write_floats(context.output(2), cell_state);
}

}  // namespace neurun::core::ops
