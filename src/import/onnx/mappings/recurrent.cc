// LSTM, GRU and RNN. Each direction is an operation of its own.
#include <algorithm>
#include <array>

#include "base/lazy_storage.h"
#include "import/onnx/mappings/recurrence.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"

namespace neurun::core::onnx {
namespace {

using ops::CellActivation;
using ops::Lstm;

void import_rnn(Operator& op) {
  Recurrence layer(op, 1);
  const auto functions = layer.activations({CellActivation::kTanh});
  for (std::int64_t d = 0; d < layer.directions(); ++d) {
    const Tensor bias = layer.bias(d, false);
    layer.emit(
        ops::Rnn{.activation = functions[d], .order = layer.order(d), .sum_clip = layer.clip()},
        {layer.x(),
         layer.weights(Recurrence::kWeights, d),
         layer.weights(Recurrence::kRecurrent, d),
         bias ? bias + layer.bias(d, true) : bias,
         layer.state(Recurrence::kState, d),
         {},
         {},
         layer.lengths()},
        1);
  }
  layer.give_outputs();
}

void import_gru(Operator& op) {
  Recurrence layer(op, 3);
  const auto functions = layer.activations({CellActivation::kSigmoid, CellActivation::kTanh});
  for (std::int64_t d = 0; d < layer.directions(); ++d) {
    const ops::Gru gru{.order = layer.order(d),
                       .resets_sum = op.flag("linear_before_reset"),
                       .activation = functions[2 * d + 1],
                       .gate_activation = functions[2 * d],
                       .sum_clip = layer.clip()};
    layer.emit(gru,
               {layer.x(), layer.weights(Recurrence::kWeights, d),
                layer.weights(Recurrence::kRecurrent, d), layer.bias(d, false),
                layer.state(Recurrence::kState, d), layer.bias(d, true), layer.lengths()},
               1);
  }
  layer.give_outputs();
}

/// Where a file has each of Lstm's gates, also among the peepholes.
constexpr std::array<std::int64_t, Lstm::kGates> kGatePlaces{0, 2, 3, 1};

/// One gate's [units,depth] of an input, for a direction and the gate's place.
using GateWeights = FunctionRef<Tensor(Recurrence::Input, std::int64_t, std::int64_t)>;

void emit_lstm(Operator& op, Recurrence& layer, GateWeights weights,
               ops::InputQuantization hybrid) {
  const auto functions =
      layer.activations({CellActivation::kSigmoid, CellActivation::kTanh, CellActivation::kTanh});
  Builder& builder = op.builder();
  for (std::int64_t d = 0; d < layer.directions(); ++d) {
    Lstm lstm{.activation = functions[3 * d + 1],
              .order = layer.order(d),
              .hybrid = hybrid,
              .gate_activation = functions[3 * d],
              .sum_clip = layer.clip(),
              .forgets_as_it_admits = op.flag("input_forget")};
    if (functions[3 * d + 2] != lstm.activation) lstm.state_activation = functions[3 * d + 2];
    Tensors inputs(Lstm::kInputs);
    inputs[Lstm::kInput] = layer.x();
    inputs[Lstm::kOutputState] = layer.state(Recurrence::kState, d);
    inputs[Lstm::kCellState] = layer.state(Recurrence::kCell, d);
    inputs[Lstm::kLengths] = layer.lengths();
    for (std::size_t gate = 0; gate < Lstm::kGates; ++gate) {
      const std::int64_t place = kGatePlaces.at(gate);
      const auto block = [&](Recurrence::Input input, std::int64_t blocks, std::int64_t index) {
        return layer.blocks_of(op.optional(input), 2, blocks, d, index, 1);
      };
      inputs[Lstm::kInputWeights + gate] = weights(Recurrence::kWeights, d, place);
      inputs[Lstm::kRecurrentWeights + gate] = weights(Recurrence::kRecurrent, d, place);
      inputs[Lstm::kBiases + gate] =
          op.has(Recurrence::kBias)
              ? block(Recurrence::kBias, 8, place) + block(Recurrence::kBias, 8, 4 + place)
              : fill(builder.integers({layer.units()}), builder.number(0));
      if (gate != Lstm::kCellGate)
        inputs[Lstm::peephole_of(gate)] = block(Recurrence::kPeepholes, 3, place);
    }
    layer.emit(lstm, inputs, 2);
  }
  layer.give_outputs();
}

void import_lstm(Operator& op) {
  Recurrence layer(op, Lstm::kGates);
  const auto weights = [&](Recurrence::Input input, std::int64_t direction, std::int64_t place) {
    return layer.blocks_of(op.input(input), 3, Lstm::kGates, direction, place, 1);
  };
  emit_lstm(op, layer, weights, ops::InputQuantization::kNone);
}

/// Some columns of a matrix of bytes [depth,width], as rows.
SharedBytes columns_as_rows(const SharedBytes& matrix, std::size_t width, std::size_t first,
                            std::size_t count) {
  const std::size_t depth = matrix.size() / width;
  const auto make = [=](std::size_t /*offset*/, std::span<std::byte> into) {
    constexpr std::size_t kBand = 32;
    ByteReader reader(matrix);
    for (std::size_t top = 0; top < depth; top += kBand) {
      const std::size_t rows = std::min(kBand, depth - top);
      const std::byte* from = reader.at(top * width, rows * width) + first;
      for (std::size_t column = 0; column < count; ++column) {
        for (std::size_t row = 0; row < rows; ++row)
          into[column * depth + top + row] = from[row * width + column];
      }
    }
  };
  return derive_bytes(
      {fmt::format("columns {} {} {}", width, first, count), {matrix}, count * depth}, make);
}

/// 8-bit weights [directions,depth,4*units], with a scale and a zero point for each direction or
/// for each column.
Tensor quantized_gate(Operator& op, const Recurrence& layer, Recurrence::Input input,
                      std::int64_t direction, std::int64_t place) {
  constexpr std::size_t kScales = 8;
  const Tensor all = op.input(input).with_rank(3).plain();
  const Tensor scale = op.input(kScales + std::size_t{2} * (input - Recurrence::kWeights));
  const Tensor zero = op.input(kScales + std::size_t{2} * (input - Recurrence::kWeights) + 1);
  const std::int64_t units = layer.units();
  Recurrence::expect_extent(all, 0, layer.directions());
  Recurrence::expect_extent(all, 2, 4 * units);
  require(is_8_bit(all.dtype()) && zero.dtype() == all.dtype(),
          "its weights are {}, and their zero points {}", all.dtype(), zero.dtype());
  const Value whole = op.builder().graph().value(all.id());
  const std::optional<std::vector<double>> scales = scale.reals();
  const std::optional<Integers> zeros = zero.integers();
  if (!whole.constant || !scales || !zeros) {
    const auto by_column = [&](const Tensor& terms) {
      return reshape(cast(terms, DType::kFloat32), Extents{layer.directions(), 1, Extent::open()});
    };
    const Tensor real = (cast(all, DType::kFloat32) - by_column(zero)) * by_column(scale);
    return layer.blocks_of(swap_axes(real, 1, 2), 3, Lstm::kGates, direction, place, 1);
  }
  const std::int64_t each = std::ssize(*scales) / layer.directions();
  require(scales->size() == zeros->size() && each * layer.directions() == std::ssize(*scales) &&
              (each == 1 || each == 4 * units),
          "{} scales and {} zero points do not fit its weights", scales->size(), zeros->size());
  require(whole.type.bytes() > 0, "its weights are empty");
  Quantization::PerAxis rows{0, {}, {}};
  for (std::int64_t unit = 0; unit < units; ++unit) {
    const std::int64_t at = direction * each + (each == 1 ? 0 : place * units + unit);
    rows.scales.push_back(static_cast<float>((*scales)[at]));
    rows.zero_points.push_back(static_cast<std::int32_t>((*zeros)[at]));
  }
  const std::size_t size = whole.type.bytes() / layer.directions();
  return op.builder().constant(
      {all.dtype(),
       {units, whole.type.shape[1]},
       {.per_axis = std::make_shared<const Quantization::PerAxis>(std::move(rows))}},
      columns_as_rows(whole.constant->slice(direction * size, size), 4 * units, place * units,
                      units));
}

void import_quantized_lstm(Operator& op) {
  Recurrence layer(op, Lstm::kGates, 1);
  const auto weights = [&](Recurrence::Input input, std::int64_t direction, std::int64_t place) {
    return quantized_gate(op, layer, input, direction, place);
  };
  emit_lstm(op, layer, weights, ops::InputQuantization::kAsymmetric);
}

constexpr std::array kRecurrentMappings{
    Mapping{"DynamicQuantizeLSTM", import_quantized_lstm, kMicrosoft},
    Mapping{"GRU", import_gru},
    Mapping{"LSTM", import_lstm},
    Mapping{"RNN", import_rnn},
};

}  // namespace

std::span<const Mapping> recurrent_mappings() { return kRecurrentMappings; }

}  // namespace neurun::core::onnx
