// The integer LSTM cell. Vectors are held less their zero points.
#include <algorithm>
#include <cmath>

#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/lstm.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

using Centred = std::span<std::int16_t>;

std::vector<std::int64_t> bias_or_zeros(const EvalContext& context, std::size_t input,
                                        std::size_t count) {
  if (!context.has(input)) return std::vector<std::int64_t>(count);
  std::vector<std::int64_t> bias = read_integers(context.input(input));
  // Leaves room for the products that are added to it.
  constexpr std::int64_t kBound = std::int64_t{1} << 60;
  for (std::int64_t& value : bias) value = std::clamp(value, -kBound, kBound);
  return bias;
}

/// Int8 weights, and the factor from their sums to the scale of the result.
class IntegerMatrix {
 public:
  IntegerMatrix() = default;
  IntegerMatrix(TensorView weights, float input_scale, float result_scale)
      : weights_(weights.as<std::int8_t>().data()),
        rescale_(weights.quant().scale * input_scale / result_scale) {}

  [[nodiscard]] bool empty() const { return weights_ == nullptr; }
  [[nodiscard]] std::int64_t product(std::size_t row, Centred vector, std::int64_t bias) const {
    return rescale_(bias + dot(vector, weights_ + row * vector.size()));
  }

 private:
  const std::int8_t* weights_ = nullptr;
  Multiplier rescale_;
};

/// One gate up to its activation.
class IntegerGate {
 public:
  IntegerGate() = default;
  IntegerGate(const Lstm& op, const EvalContext& context, std::size_t gate, std::size_t units)
      : bias_(bias_or_zeros(context, Lstm::kBiases + gate, units)), sums_(units) {
    const auto scale_of = [&](std::size_t input) { return context.input(input).quant().scale; };
    float scale = std::ldexp(1.0F, -kGateFractionBits);
    if (const std::size_t norm = Lstm::kNormWeights + gate; context.has(norm)) {
      scale = op.intermediates.gate_scales[gate];
      norm_ = context.input(norm).as<std::int16_t>();
      rescale_norm_ = Multiplier(std::ldexp(double{scale_of(norm)}, kGateFractionBits));
      least_variance_ =
          std::max(1, static_cast<std::int32_t>(std::min(1e4F * scale_of(norm), 1e9F)));
    }
    input_ = {context.input(Lstm::kInputWeights + gate), scale_of(Lstm::kInput), scale};
    recurrent_ = {context.input(Lstm::kRecurrentWeights + gate), scale_of(Lstm::kOutputState),
                  scale};
    if (const std::size_t peephole = Lstm::peephole_of(gate); context.has(peephole)) {
      const int cell_exponent = integer_bits_of(context.input(Lstm::kCellState).type()) - 15;
      peephole_ = context.input(peephole).as<std::int16_t>();
      rescale_peephole_ = Multiplier(std::ldexp(scale_of(peephole), cell_exponent) / scale);
    }
  }

  /// The sums, with kGateFractionBits.
  Centred compute(Centred input, Centred output, Centred cell) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      std::int16_t& sum = sums_[i];
      sum = saturate_to<std::int16_t>(input_.product(i, input, norm_.empty() ? bias_[i] : 0));
      sum = saturate_to<std::int16_t>(sum + recurrent_.product(i, output, 0));
      if (peephole_.empty()) continue;
      const std::int64_t peek = rescale_peephole_(std::int64_t{peephole_[i]} * cell[i]);
      sum = saturate_to<std::int16_t>(sum + peek);
    }
    if (!norm_.empty()) normalize();
    return sums_;
  }

 private:
  void normalize() {
    // The mean and the normalised values carry 10 extra bits, and so the variance 20.
    constexpr std::int64_t kOne = 1024;
    const std::int64_t count = std::ssize(sums_);
    std::int64_t total = 0;
    std::int64_t squares = 0;
    for (const std::int64_t sum : sums_) {
      total += sum;
      squares += sum * sum;
    }
    const std::int64_t mean = total * kOne / count;
    const std::int64_t variance = (squares * (kOne * kOne / count) - mean * mean) / (kOne * kOne);
    const Multiplier by_deviation = Multiplier::inverse_root(
        variance < 1 ? least_variance_ : saturate_to<std::int32_t>(variance));
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const std::int64_t normal = by_deviation(sums_[i] * kOne - mean);
      sums_[i] = saturate_to<std::int16_t>(
          rescale_norm_(rounding_shift(normal * norm_[i] + bias_[i], 10)));
    }
  }

  IntegerMatrix input_;
  IntegerMatrix recurrent_;
  std::span<const std::int16_t> peephole_;
  Multiplier rescale_peephole_;
  std::span<const std::int16_t> norm_;
  Multiplier rescale_norm_;
  std::int32_t least_variance_ = 1;
  std::vector<std::int64_t> bias_;
  std::vector<std::int16_t> sums_;
};

class IntegerLstmCell {
 public:
  IntegerLstmCell(const Lstm& op, const EvalContext& context, std::size_t units,
                  std::size_t outputs)
      : coupled_(!context.has(Lstm::kInputWeights)),
        cell_bits_(integer_bits_of(context.input(Lstm::kCellState).type())),
        cell_clip_(stored_clip(op.cell_clip, context.input(Lstm::kCellState).type())),
        output_type_(context.input(Lstm::kOutputState).type()),
        range_(range_of(output_type_.dtype)),
        output_clip_(stored_clip(op.projection_clip, output_type_)),
        rescale_hidden_(static_cast<float>(0x1p-30 / op.intermediates.hidden_scale)),
        hidden_zero_point_(op.intermediates.hidden_zero_point),
        projection_bias_(bias_or_zeros(context, Lstm::kProjectionBias, outputs)) {
    for (std::size_t gate = coupled_ ? 1 : 0; gate < Lstm::kGates; ++gate) {
      gates_[gate] = IntegerGate(op, context, gate, units);
    }
    if (context.has(Lstm::kProjection)) {
      projection_ = {context.input(Lstm::kProjection), op.intermediates.hidden_scale,
                     output_type_.quant.scale};
      // The formats store the hidden state on its way to a projection with the zero point negated.
      hidden_zero_point_ = -hidden_zero_point_;
    }
  }

  /// Moves `output` and `cell` on by a step.
  void step(Centred input, Centred output, Centred cell) {
    update_cell(input, output, cell);
    const Centred hidden = gates_[Lstm::kOutputGate].compute(input, output, cell);
    for (std::size_t i = 0; i < hidden.size(); ++i) {
      const std::int64_t gated =
          rescale_hidden_(std::int64_t{fixed_sigmoid(hidden[i])} * fixed_tanh(cell[i], cell_bits_));
      hidden[i] = static_cast<std::int16_t>(store(gated, hidden_zero_point_) - hidden_zero_point_);
    }
    for (std::size_t i = 0; i < output.size(); ++i) {
      output[i] =
          static_cast<std::int16_t>(stored_output(hidden, i) - output_type_.quant.zero_point);
    }
  }

 private:
  [[nodiscard]] std::int64_t store(std::int64_t centred, std::int32_t zero_point) const {
    return std::clamp(centred + zero_point, range_.min, range_.max);
  }

  [[nodiscard]] std::int64_t stored_output(Centred hidden, std::size_t index) const {
    if (projection_.empty()) return hidden[index] + hidden_zero_point_;
    const std::int64_t projected = projection_.product(index, hidden, projection_bias_[index]);
    return std::clamp(store(projected, output_type_.quant.zero_point), -output_clip_, output_clip_);
  }

  void update_cell(Centred input, Centred output, Centred cell) {
    const auto sums_of = [&](Lstm::Gate gate) { return gates_[gate].compute(input, output, cell); };
    const Centred admit = coupled_ ? Centred() : sums_of(Lstm::kInputGate);
    const Centred forget = sums_of(Lstm::kForgetGate);
    const Centred fresh = sums_of(Lstm::kCellGate);
    for (std::size_t i = 0; i < cell.size(); ++i) {
      const std::int64_t keep = fixed_sigmoid(forget[i]);
      const std::int64_t share = coupled_ ? INT16_MAX - keep : fixed_sigmoid(admit[i]);
      const std::int64_t sum = rounding_shift(keep * cell[i], 15) +
                               rounding_shift(share * fixed_tanh(fresh[i]), 15 + cell_bits_);
      cell[i] = saturate_to<std::int16_t>(std::clamp(sum, -cell_clip_, cell_clip_));
    }
  }

  bool coupled_;
  int cell_bits_;
  std::int64_t cell_clip_;
  const TensorType& output_type_;
  IntegerRange range_;
  std::int64_t output_clip_;
  Multiplier rescale_hidden_;
  std::int32_t hidden_zero_point_;
  std::array<IntegerGate, Lstm::kGates> gates_;
  IntegerMatrix projection_;
  std::vector<std::int64_t> projection_bias_;
};

}  // namespace

void Lstm::eval_integer(const EvalContext& context) const {
  const Sequence sequence(context.input(kInput).shape(), order);
  const std::size_t width = context.input(kInput).shape().last();
  const std::size_t units = context.input(kBiases + kOutputGate).size();
  const std::size_t outputs = context.output().shape().last();
  std::vector<std::int16_t> input = read_centred(context.input(kInput));
  std::vector<std::int16_t> output_state = read_centred(context.input(kOutputState));
  std::vector<std::int16_t> cell_state = read_centred(context.input(kCellState));
  std::vector<std::int16_t> result(context.output().size());

  IntegerLstmCell cell(*this, context, units, outputs);
  sequence.for_each([&](std::size_t batch, std::size_t row) {
    const Centred output = row_of(output_state, batch, outputs);
    cell.step(row_of(input, row, width), output, row_of(cell_state, batch, units));
    std::ranges::copy(output, row_of(result, row, outputs).begin());
  });
  // Both are stored as the output state is, whatever quantization they declare.
  const std::int32_t zero_point = context.input(kOutputState).quant().zero_point;
  write_centred(context.output(0), result, zero_point);
  write_centred(context.output(1), output_state, zero_point);
  write_centred(context.output(2), cell_state, 0);
}

}  // namespace neurun::core::ops
