#include "backends/cpu/recurrent/lstm_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/recurrent/cell_kernel.h"
#include "backends/cpu/recurrent/full_lstm_kernel.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/lstm.h"

namespace neurun::core::cpu {
namespace {

using ops::Lstm;

/// Null where a gate's is not constant.
std::vector<const Value*> gate_constants(const Graph& graph, const Node& node, std::size_t first) {
  return constant_inputs(graph, node, first, first + Lstm::kGates - 1);
}

simd::IntegerCell integer_cell(const Graph& graph, const Node& node) {
  const Lstm& op = *node.op.as<Lstm>();
  const auto scale_of = [&](std::size_t input) {
    return graph.type(node.inputs[input]).quant.scale;
  };
  const TensorType& state = graph.type(node.inputs[Lstm::kCellState]);
  simd::IntegerCell cell{
      .input = {},
      .recurrent = {},
      .hidden = fixed_point_of(static_cast<float>(0x1p-30 / op.intermediates.hidden_scale)),
      .cell_bits = ops::integer_bits_of(state),
      .cell_clip = static_cast<std::int32_t>(ops::stored_clip(op.cell_clip, state)),
      .finish = finish_for({DType::kInt8, {}, {1, op.intermediates.hidden_zero_point}})};
  const float gate_scale = std::ldexp(1.0F, -ops::kGateFractionBits);
  for (std::size_t gate = 0; gate < Lstm::kGates; ++gate) {
    cell.input.at(gate) =
        fixed_point_of(scale_of(Lstm::kInputWeights + gate) * scale_of(Lstm::kInput) / gate_scale);
    cell.recurrent.at(gate) = fixed_point_of(scale_of(Lstm::kRecurrentWeights + gate) *
                                             scale_of(Lstm::kOutputState) / gate_scale);
  }
  return cell;
}

GateConstants lstm_constants(const Lowering& lowering, std::size_t weights) {
  const Node& node = lowering.first_node();
  GateConstants constants{.weights = gate_constants(lowering.graph(), node, weights),
                          .hybrid = node.op.as<Lstm>()->hybrid};
  if (weights == Lstm::kInputWeights)
    constants.biases = gate_constants(lowering.graph(), node, Lstm::kBiases);
  return constants;
}

/// Its memory is the cell state: floats, or int16 values in int32.
class LstmKernel final : public CellKernel {
 public:
  LstmKernel(const Lowering& lowering, const Lstm& op)
      : CellKernel(lowering, {op.order, Lstm::kGates, Lstm::kOutputState, Lstm::kLengths},
                   lstm_constants(lowering, Lstm::kInputWeights)),
        loops_(lowering.kernels.widest().cell),
        recurrent_(make_gates(lowering, 0, lstm_constants(lowering, Lstm::kRecurrentWeights))) {
    const Node& node = lowering.first_node();
    if (op.cell_clip > 0) cell_clip_ = op.cell_clip;
    if (lowering.type(node.outputs[0]).dtype == DType::kInt8)
      integer_ = integer_cell(lowering.graph(), node);
  }

  [[nodiscard]] std::string name() const override { return "lstm"; }

 private:
  void begin(const Step& step) const override {
    const std::byte* state = given(step.context, Lstm::kCellState);
    for (Index batch = 0; batch < batches() && state != nullptr; ++batch) {
      if (integer_) {
        std::copy_n(reinterpret_cast<const std::int16_t*>(state) + batch * units(), units(),
                    step.memory.at<std::int32_t>(batch));
      } else if (!is_idle(step.context, batch)) {
        std::copy_n(reinterpret_cast<const float*>(state) + batch * units(), units(),
                    step.memory.at(batch));
      }
    }
  }

  void end(const Step& step) const override {
    std::byte* state = output(step.context, 2);
    for (Index batch = 0; batch < batches(); ++batch) {
      if (integer_) {
        std::copy_n(step.memory.at<std::int32_t>(batch), units(),
                    reinterpret_cast<std::int16_t*>(state) + batch * units());
      } else {
        std::copy_n(step.memory.at(batch), units(),
                    reinterpret_cast<float*>(state) + batch * units());
      }
    }
  }

  void recall(const Step& step) const override {
    multiply(recurrent_, step, step.state, integer_ ? step.recalled : step.fed, !integer_);
  }

  void advance(const Step& step, Index batch) const override {
    if (integer_) {
      loops_.integer_lstm(*integer_, step.fed.at<std::int32_t>(batch),
                          step.recalled.at<std::int32_t>(batch), units(),
                          step.memory.at<std::int32_t>(batch), step.state.at<std::byte>(batch));
    } else {
      loops_.lstm(step.fed.at(batch), units(), cell_clip_, step.memory.at(batch),
                  step.state.at(batch));
    }
  }

  const simd::CellLoops& loops_;
  Gates recurrent_;
  float cell_clip_ = Clamp{}.max;
  std::optional<simd::IntegerCell> integer_;
};

bool is_plain_lstm(const Node& node) {
  const Lstm& op = *node.op.as<Lstm>();
  const auto has = [&](std::size_t input) { return has_input(node, input); };
  return op.activation.kind == ops::CellActivation::kTanh && op.has_plain_gates() &&
         has(Lstm::kInputWeights) && !has(Lstm::peephole_of(Lstm::kOutputGate)) &&
         !has(Lstm::kProjection) && !has(Lstm::kNormWeights + Lstm::kForgetGate) &&
         !has(Lstm::kAuxInput);
}

/// The loops sum in int32, and scale by factors that real models stay far below.
Refusal integer_lstm_refusal(const Graph& graph, const Node& node) {
  constexpr std::int32_t kLargestBias = 1 << 29;
  for (const Value* bias : gate_constants(graph, node, Lstm::kBiases)) {
    const auto is_large = [](std::int32_t value) {
      return value > kLargestBias || value < -kLargestBias;
    };
    if (std::ranges::any_of(bias->view().as<std::int32_t>(), is_large))
      return "its sums could overflow";
  }
  const simd::IntegerCell cell = integer_cell(graph, node);
  const auto is_large = [](const simd::FixedMultiplier& factor) {
    return factor.exponent > simd::FixedMultiplier::kLargestExponent;
  };
  if (is_large(cell.hidden) || std::ranges::any_of(cell.input, is_large) ||
      std::ranges::any_of(cell.recurrent, is_large)) {
    return "its scales are too far apart";
  }
  return std::nullopt;
}

}  // namespace

bool is_gate_constant(std::size_t input) {
  return input == Lstm::kProjection ||
         std::ranges::any_of(
             std::array{Lstm::kInputWeights, Lstm::kRecurrentWeights, Lstm::kBiases},
             [&](std::size_t first) { return input >= first && input < first + Lstm::kGates; });
}

Refusal lstm_refusal(const Graph& graph, const Node& node) {
  const Lstm& op = *node.op.as<Lstm>();
  if (!is_plain_lstm(node)) return full_lstm_refusal(graph, node);
  const bool is_integer = graph.type(node.inputs[Lstm::kInput]).dtype == DType::kInt8;
  const auto are_weights = [&](std::size_t first) {
    const std::vector<const Value*> tensors = gate_constants(graph, node, first);
    return std::ranges::all_of(tensors, [&](const Value* tensor) {
      return (is_integer ? tensor != nullptr : suits_float_cell(tensor, op.hybrid)) &&
             tensor->type.dtype == tensors[0]->type.dtype;
    });
  };
  const auto is_bias = [&](const Value* tensor) {
    return tensor != nullptr &&
           tensor->type.dtype == (is_integer ? DType::kInt32 : DType::kFloat32);
  };
  if (!(is_integer ||
        are_float32(graph, node, {Lstm::kInput, Lstm::kOutputState, Lstm::kCellState})) ||
      !are_weights(Lstm::kInputWeights) || !are_weights(Lstm::kRecurrentWeights) ||
      !std::ranges::all_of(gate_constants(graph, node, Lstm::kBiases), is_bias)) {
    return "it has kernels only for float32 and int8, with constant weights";
  }
  const Index units = graph.type(node.outputs[0]).shape.last();
  if (units < 4 || std::max(units, graph.type(node.inputs[Lstm::kInput]).shape.last()) > 1 << 14) {
    return "it has very few or very many units";
  }
  return is_integer ? integer_lstm_refusal(graph, node) : std::nullopt;
}

std::unique_ptr<const Kernel> make_lstm_kernel(const Lowering& lowering) {
  if (!is_plain_lstm(lowering.first_node())) return make_full_lstm_kernel(lowering);
  return std::make_unique<LstmKernel>(lowering, *lowering.first_node().op.as<Lstm>());
}

}  // namespace neurun::core::cpu
