#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::ops {

/// (the inputs listed below) -> (output, output state, cell state), for U units and O outputs.
///
/// Without the input gate's tensors that gate is 1 - the forget gate. Peepholes, the projection,
/// layer normalisation and the second input are optional too. The types are one of
///   float    all float, except that weights may be 8-bit: see `hybrid`;
///   integer  int8 or int16 input, output and output state; int8 matrices; int32 or int64 biases;
///            int16 peepholes, normalisation weights and cell state. The functions are the
///            default ones, and it takes no lengths and no clip of its sums.
struct Lstm {
  static constexpr std::string_view kName = "Lstm";

  /// A group of inputs has one for each gate, in this order.
  enum Gate : std::uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGates };

  static constexpr std::size_t kInput = 0;             ///< A sequence of width I.
  static constexpr std::size_t kInputWeights = 1;      ///< A group of [U,I].
  static constexpr std::size_t kRecurrentWeights = 5;  ///< A group of [U,O], or diagonals [U].
  static constexpr std::size_t kPeepholes = 9;         ///< Three of [U]: the cell gate has none.
  static constexpr std::size_t kBiases = 12;           ///< A group of [U].
  static constexpr std::size_t kProjection = 16;       ///< [O,U].
  static constexpr std::size_t kProjectionBias = 17;   ///< [O].
  static constexpr std::size_t kOutputState = 18;      ///< [batches,O].
  static constexpr std::size_t kCellState = 19;        ///< [batches,U].
  static constexpr std::size_t kNormWeights = 20;      ///< A group of [U].
  static constexpr std::size_t kAuxInput = 24;         ///< A sequence of width A.
  static constexpr std::size_t kAuxWeights = 25;       ///< A group of [U,A].
  static constexpr std::size_t kLengths = 29;          ///< [batches].
  static constexpr std::size_t kInputs = 30;

  /// For the cell gate, an input that is never there.
  static constexpr std::size_t peephole_of(std::size_t gate) {
    if (gate == kCellGate) return kInputs;
    return kPeepholes + (gate == kOutputGate ? 2 : gate);
  }

  /// The quantization of what an integer cell computes on its way.
  struct Intermediates {
    std::array<float, kGates> gate_scales{};  ///< Of the sums that go into layer normalisation.
    float hidden_scale = 0;                   ///< Of the output before any projection.
    std::int32_t hidden_zero_point = 0;

    void fields(auto&& f) const {
      f("gate_scales", gate_scales);
      f("hidden_scale", hidden_scale);
      f("hidden_zero_point", hidden_zero_point);
    }
  };

  CellFunction activation = CellActivation::kTanh;  ///< Of the cell gate.
  float cell_clip = 0;                              ///< Zero for none.
  float projection_clip = 0;                        ///< Zero for none.
  TimeOrder order{};
  InputQuantization hybrid = InputQuantization::kNone;
  Intermediates intermediates{};
  CellFunction gate_activation = CellActivation::kSigmoid;  ///< Of the other three.
  /// Of the cell state on its way to the output, if that is not `activation`.
  std::optional<CellFunction> state_activation{};
  float sum_clip = 0;                 ///< Of each gate's sum. Zero for none.
  bool forgets_as_it_admits = false;  ///< The forget gate is then 1 - the input gate.

  /// Whether the last four attributes change nothing.
  [[nodiscard]] bool has_plain_gates() const;

  void fields(auto&& f) const {
    f("activation", activation);
    f("cell_clip", cell_clip);
    f("projection_clip", projection_clip);
    f("order", order);
    f("hybrid", hybrid);
    if (intermediates.hidden_scale != 0) f("intermediates", intermediates);
    if (gate_activation.kind != CellActivation::kSigmoid) f("gate_activation", gate_activation);
    if (state_activation) f("state_activation", *state_activation);
    if (sum_clip != 0) f("sum_clip", sum_clip);
    if (forgets_as_it_admits) f("forgets_as_it_admits", forgets_as_it_admits);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
  /// The two halves of eval().
  void eval_real(const EvalContext& context) const;
  void eval_integer(const EvalContext& context) const;
};

/// (input [B,I], output [B,U], weights [4U,I+U], bias [4U], cell state [B,U]) -> (output, cell
/// state, input and output joined [B,I+U], the gates' sums [B,4U]): one step of a plain cell whose
/// gates (input, cell, forget, output) share a matrix. All is float32, or else uint8 with an int32
/// bias, and int16 for the sums (12 bits after the point) and the cell state (11).
struct FusedLstmStep {
  static constexpr std::string_view kName = "FusedLstmStep";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
