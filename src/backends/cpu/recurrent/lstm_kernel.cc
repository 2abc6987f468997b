#include "backends/cpu/recurrent/lstm_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/recurrent/gate_matrix.h"
#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/lstm.h"

namespace neurun::core::cpu {
namespace {

using ops::Lstm;

constexpr Index kSumBytes = 4;
constexpr Index kVectorRoom = 64;

/// Null where a gate's is not constant.
std::vector<const Value*> gate_constants(const Graph& graph, const Node& node, std::size_t first) {
  std::vector<const Value*> tensors(Lstm::kGates);
  for (std::size_t gate = 0; gate < Lstm::kGates; ++gate)
    tensors[gate] = constant_input(graph, node, first + gate);
  return tensors;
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

/// The input's products are taken for all steps at once. The batches then go one after another.
class LstmKernel final : public Kernel {
 public:
  LstmKernel(const Lowering& lowering, const Node& node)
      : loops_(lowering.kernels.widest().lstm),
        sequence_(lowering.type(node.inputs[Lstm::kInput]).shape, node.op.as<Lstm>()->order),
        rows_(sequence_.batches() * sequence_.steps()),
        units_(lowering.type(node.outputs[0]).shape.last()),
        element_size_(element_size(lowering.type(node.outputs[0]))),
        input_(make_gates(lowering, node, Lstm::kInput, Lstm::kInputWeights, rows_)),
        recurrent_(make_gates(lowering, node, Lstm::kOutputState, Lstm::kRecurrentWeights, 1)),
        state_size_(round_up(units_ * kSumBytes + kVectorRoom, kVectorRoom)),
        sums_size_(round_up(checked_mul(rows_ + 1, row_size()) + kVectorRoom, kVectorRoom)) {
    const float clip = node.op.as<Lstm>()->cell_clip;
    if (clip > 0) cell_clip_ = clip;
    if (element_size_ == 1) integer_ = integer_cell(lowering.graph(), node);
  }

  [[nodiscard]] std::string name() const override { return "lstm"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return 2 * state_size_ + sums_size_ +
           std::max(input_.matrix->scratch_bytes(rows_), recurrent_.matrix->scratch_bytes(1));
  }

  void run(const RunContext& context) const override {
    const std::span<std::byte* const> outputs = context.addresses.last(3);
    const Memory memory{context.scratch, context.scratch + state_size_,
                        context.scratch + 2 * state_size_,
                        context.scratch + 2 * state_size_ + sums_size_};
    std::memset(memory.cell, 0, state_size_);
    std::memset(memory.sums + rows_ * row_size(), 0, kVectorRoom);
    input_.multiply(context.pool,
                    {context.addresses[Lstm::kInput], rows_, memory.sums, memory.spare});
    const Index output_size = units_ * element_size_;
    for (Index batch = 0; batch < sequence_.batches(); ++batch) {
      std::memcpy(memory.output, context.addresses[Lstm::kOutputState] + batch * output_size,
                  output_size);
      load_cell(context.addresses[Lstm::kCellState], batch, memory.cell);
      for (Index nth = 0; nth < sequence_.steps(); ++nth) {
        const Index row = sequence_.row(batch, nth);
        step(context.pool, memory, row);
        std::memcpy(outputs[0] + row * output_size, memory.output, output_size);
      }
      std::memcpy(outputs[1] + batch * output_size, memory.output, output_size);
      store_cell(memory.cell, batch, outputs[2]);
    }
  }

 private:
  struct Gates {
    std::shared_ptr<const GateMatrix> matrix;
    Index parts;

    void multiply(ThreadPool& pool, const GateRows& rows) const {
      matrix->prepare(rows);
      pool.for_each(parts, [&](std::size_t part, int /*thread*/) {
        matrix->multiply(rows, share_of(matrix->panels(), static_cast<Index>(part), parts));
      });
    }
  };

  struct Memory {
    std::byte* output;
    std::byte* cell;  ///< Floats, or int16 values in int32.
    std::byte* sums;  ///< A row for each of the input's, and one more.
    std::byte* spare;
  };

  static Gates make_gates(const Lowering& lowering, const Node& node, std::size_t input,
                          std::size_t weights, Index rows) {
    const Graph& graph = lowering.graph();
    auto matrix = lowering.prepare(node, static_cast<Index>(input), [&] {
      return make_gate_matrix(lowering, graph.type(node.inputs[input]),
                              gate_constants(graph, node, weights),
                              input == Lstm::kInput ? gate_constants(graph, node, Lstm::kBiases)
                                                    : std::vector<const Value*>(),
                              node.op.as<Lstm>()->hybrid);
    });
    const auto bytes = static_cast<double>(Lstm::kGates * graph.type(node.inputs[weights]).bytes());
    const Index parts = lowering.threads_for(bytes * static_cast<double>(rows + 4) / 64);
    const Index panels = matrix->panels();
    return {std::move(matrix), std::min(parts, panels)};
  }

  [[nodiscard]] Index row_size() const { return Lstm::kGates * units_ * kSumBytes; }

  void step(ThreadPool& pool, const Memory& memory, Index row) const {
    std::byte* sums = memory.sums + row * row_size();
    if (!integer_) {
      recurrent_.multiply(pool, {memory.output, 1, sums, memory.spare});
      loops_.float_step(reinterpret_cast<const float*>(sums), units_, cell_clip_,
                        reinterpret_cast<float*>(memory.cell),
                        reinterpret_cast<float*>(memory.output));
      return;
    }
    std::byte* recurrent_sums = memory.sums + rows_ * row_size();
    recurrent_.multiply(pool, {memory.output, 1, recurrent_sums, memory.spare});
    loops_.integer_step(*integer_, reinterpret_cast<const std::int32_t*>(sums),
                        reinterpret_cast<const std::int32_t*>(recurrent_sums), units_,
                        reinterpret_cast<std::int32_t*>(memory.cell), memory.output);
  }

  void load_cell(const std::byte* state, Index batch, std::byte* cell) const {
    if (integer_) {
      std::copy_n(reinterpret_cast<const std::int16_t*>(state) + batch * units_, units_,
                  reinterpret_cast<std::int32_t*>(cell));
    } else {
      std::memcpy(cell, state + batch * units_ * kSumBytes, units_ * kSumBytes);
    }
  }

  void store_cell(const std::byte* cell, Index batch, std::byte* state) const {
    if (integer_) {
      std::copy_n(reinterpret_cast<const std::int32_t*>(cell), units_,
                  reinterpret_cast<std::int16_t*>(state) + batch * units_);
    } else {
      std::memcpy(state + batch * units_ * kSumBytes, cell, units_ * kSumBytes);
    }
  }

  const simd::LstmLoops& loops_;
  ops::Sequence sequence_;
  Index rows_;
  Index units_;
  Index element_size_;
  Gates input_;
  Gates recurrent_;
  Index state_size_;
  Index sums_size_;
  float cell_clip_ = Clamp{}.max;
  std::optional<simd::IntegerCell> integer_;
};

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
  return std::ranges::any_of(
      std::array{Lstm::kInputWeights, Lstm::kRecurrentWeights, Lstm::kBiases},
      [&](std::size_t first) { return input >= first && input < first + Lstm::kGates; });
}

Refusal lstm_refusal(const Graph& graph, const Node& node) {
  const Lstm& op = *node.op.as<Lstm>();
  const auto has = [&](std::size_t input) {
    return input < node.inputs.size() && node.inputs[input] != kOmitted;
  };
  if (op.activation != ops::CellActivation::kTanh || !has(Lstm::kInputWeights) ||
      has(Lstm::peephole_of(Lstm::kOutputGate)) || has(Lstm::kProjection) ||
      has(Lstm::kNormWeights + Lstm::kForgetGate) || has(Lstm::kAuxInput)) {
    return "it has a kernel only for a plain cell";
  }
  const DType dtype = graph.type(node.inputs[Lstm::kInput]).dtype;
  const bool is_integer = dtype == DType::kInt8;
  const auto are = [&](std::size_t first, DType wanted, int rank) {
    return std::ranges::all_of(gate_constants(graph, node, first), [&](const Value* tensor) {
      return tensor != nullptr && tensor->type.dtype == wanted && tensor->type.shape.rank() == rank;
    });
  };
  const auto are_weights = [&](std::size_t first) {
    const bool takes_bytes = is_integer || op.hybrid != ops::InputQuantization::kNone;
    return are(first, DType::kFloat32, 2) || (takes_bytes && are(first, DType::kInt8, 2));
  };
  const auto is_float32 = [&](std::size_t input) {
    return graph.type(node.inputs[input]).dtype == DType::kFloat32;
  };
  if (!(is_integer || (is_float32(Lstm::kInput) && is_float32(Lstm::kOutputState) &&
                       is_float32(Lstm::kCellState))) ||
      !are_weights(Lstm::kInputWeights) || !are_weights(Lstm::kRecurrentWeights) ||
      !are(Lstm::kBiases, is_integer ? DType::kInt32 : DType::kFloat32, 1)) {
    return "it has kernels only for float32 and int8, with constant weights";
  }
  const Index units = graph.type(node.outputs[0]).shape.last();
  if (units < 4 || std::max(units, graph.type(node.inputs[Lstm::kInput]).shape.last()) > 1 << 14) {
    return "it has very few or very many units";
  }
  return is_integer ? integer_lstm_refusal(graph, node) : std::nullopt;
}

std::unique_ptr<const Kernel> make_lstm_kernel(const Lowering& lowering) {
  return std::make_unique<LstmKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
