#include "backends/cpu/recurrent/full_lstm_kernel.h"

#include <algorithm>

#include "backends/cpu/recurrent/cell_kernel.h"
#include "base/error.h"
#include "ops/recurrent/lstm.h"
#include "ops/support/floats.h"

namespace neurun::core::cpu {
namespace {

using ops::Lstm;

/// Without the input gate, the others move up.
std::size_t first_gate(const Node& node) {
  return has_input(node, Lstm::kInputWeights) ? Lstm::kInputGate : Lstm::kForgetGate;
}

bool normalizes_gates(const Node& node) {
  return has_input(node, Lstm::kNormWeights + Lstm::kForgetGate);
}

std::vector<const Value*> of_each_gate(const Graph& graph, const Node& node, std::size_t group) {
  return constant_inputs(graph, node, group + first_gate(node), group + Lstm::kOutputGate);
}

Index units_of(const Graph& graph, const Node& node) {
  return graph.type(node.inputs[Lstm::kInputWeights + Lstm::kOutputGate]).shape[0];
}

GateConstants gate_group(const Lowering& lowering, std::size_t group) {
  const Node& node = lowering.first_node();
  GateConstants constants{.weights = of_each_gate(lowering.graph(), node, group),
                          .hybrid = node.op.as<Lstm>()->hybrid};
  if (group == Lstm::kInputWeights && !normalizes_gates(node))
    constants.biases = of_each_gate(lowering.graph(), node, Lstm::kBiases);
  return constants;
}

Clamp clamp_within(float clip) { return clip > 0 ? Clamp{-clip, clip} : Clamp{}; }

/// What a gate does to its sums, unit by unit. Each is empty if the cell lacks it.
struct GateTerms final : Prepared {
  GateTerms(const Graph& graph, const Node& node, std::size_t gate) {
    const auto reals = [&](std::size_t input) {
      const Value* constant = constant_input(graph, node, input);
      return constant != nullptr ? ops::Floats(constant->view()).copy() : std::vector<float>();
    };
    peephole = reals(Lstm::peephole_of(gate));
    norm = reals(Lstm::kNormWeights + gate);
    if (!norm.empty()) bias = reals(Lstm::kBiases + gate);
  }

  std::vector<float> peephole;
  std::vector<float> norm;
  std::vector<float> bias;
};

/// Its memory is the cell state. The recalled rows are spare, and end up as what is projected.
class FullLstmKernel final : public CellKernel {
 public:
  FullLstmKernel(const Lowering& lowering, const Node& node)
      : CellKernel(lowering,
                   {.order = node.op.as<Lstm>()->order,
                    .gates = static_cast<Index>(Lstm::kGates - first_gate(node)),
                    .state = Lstm::kOutputState,
                    .lengths = Lstm::kLengths,
                    .units = units_of(lowering.graph(), node)},
                   gate_group(lowering, Lstm::kInputWeights)),
        op_(*node.op.as<Lstm>()),
        kernels_(lowering.kernels.widest()),
        first_gate_(first_gate(node)),
        outputs_(lowering.type(node.outputs[0]).shape.last()),
        of_gates_(*CellActivationLoop::of(op_.gate_activation.kind)),
        of_candidates_(*CellActivationLoop::of(op_.activation.kind)),
        of_states_(*CellActivationLoop::of(op_.state_activation.value_or(op_.activation).kind)),
        recurrent_(make_gates(lowering, 0, gate_group(lowering, Lstm::kRecurrentWeights))) {
    const Graph& graph = lowering.graph();
    for (std::size_t gate = first_gate_; gate < Lstm::kGates; ++gate) {
      terms_.at(gate) = lowering.prepare(node, static_cast<Index>(gate), [&] {
        return std::make_shared<GateTerms>(graph, node, gate);
      });
    }
    if (const Value* weights = constant_input(graph, node, Lstm::kProjection)) {
      GateConstants constants{.weights = {weights}, .hybrid = op_.hybrid};
      if (const Value* bias = constant_input(graph, node, Lstm::kProjectionBias))
        constants.biases = {bias};
      projection_ = make_gates(lowering, 1, constants);
    }
  }

  [[nodiscard]] std::string name() const override { return "full lstm"; }

 private:
  void begin(const Step& step) const override {
    const auto* state = reinterpret_cast<const float*>(given(step.context, Lstm::kCellState));
    for (Index batch = 0; batch < batches() && state != nullptr; ++batch) {
      if (!is_idle(step.context, batch))
        std::copy_n(state + batch * units(), units(), step.memory.at(batch));
    }
  }

  void end(const Step& step) const override {
    auto* state = reinterpret_cast<float*>(output(step.context, 2));
    for (Index batch = 0; batch < batches(); ++batch)
      std::copy_n(step.memory.at(batch), units(), state + batch * units());
  }

  void recall(const Step& step) const override {
    multiply(recurrent_, step, step.state, step.fed, true);
  }

  void advance(const Step& step, Index batch) const override {
    const simd::FloatBinaryLoops& loops = kernels_.binary;
    float* cell = step.memory.at(batch);
    float* spare = step.recalled.at(batch);
    const auto gate = [&](Lstm::Gate which) {
      return finish_gate(which, step.fed.at(batch), cell, spare);
    };
    const bool is_coupled = first_gate_ != Lstm::kInputGate;
    const float* admit = is_coupled ? nullptr : gate(Lstm::kInputGate);
    const float* keep = op_.forgets_as_it_admits ? nullptr : gate(Lstm::kForgetGate);
    float* fresh = gate(Lstm::kCellGate);
    if (admit == nullptr) admit = complement(keep, spare);
    if (keep == nullptr) keep = complement(admit, spare);
    combine(loops.mul, fresh, admit, fresh);
    combine(loops.mul, cell, keep, cell);
    combine(loops.add, cell, fresh, cell, clamp_within(op_.cell_clip));

    const float* shown = gate(Lstm::kOutputGate);
    std::copy_n(cell, units(), spare);
    of_states_(kernels_, spare, units());
    combine(loops.mul, spare, shown, projection_ ? spare : step.state.at(batch));
    if (!projection_) return;
    projection_->multiply(step.context.pool, {.in = step.recalled.at<std::byte>(batch),
                                              .in_stride = step.recalled.stride,
                                              .count = 1,
                                              .sums = step.state.at<std::byte>(batch),
                                              .sums_stride = step.state.stride,
                                              .scratch = step.spare});
    if (op_.projection_clip > 0) clip(op_.projection_clip, step.state.at(batch), outputs_);
  }

  float* finish_gate(Lstm::Gate gate, float* all_sums, const float* cell, float* spare) const {
    float* sums = all_sums + static_cast<Index>(gate - first_gate_) * units();
    const GateTerms& terms = *terms_.at(gate);
    if (!terms.peephole.empty()) {
      combine(kernels_.binary.mul, cell, terms.peephole.data(), spare);
      combine(kernels_.binary.add, sums, spare, sums);
    }
    if (!terms.norm.empty()) {
      auto* row = reinterpret_cast<std::byte*>(sums);
      kernels_.row.normalize({row, row, 1, units()},
                             {true, 1e-8F, terms.norm.data(), terms.bias.data()});
    }
    if (op_.sum_clip > 0) clip(op_.sum_clip, sums, units());
    (gate == Lstm::kCellGate ? of_candidates_ : of_gates_)(kernels_, sums, units());
    return sums;
  }

  void combine(simd::ElementwiseLoop loop, const float* a, const float* b, float* out,
               Clamp clamp = {}) const {
    loop({{reinterpret_cast<const std::byte*>(a)},
          {reinterpret_cast<const std::byte*>(b)},
          reinterpret_cast<std::byte*>(out),
          0,
          1,
          units()},
         {.a = {}, .b = {}, .finish = {clamp.min, clamp.max}});
  }

  const float* complement(const float* shares, float* out) const {
    std::transform(shares, shares + units(), out, [](float share) { return 1 - share; });
    return out;
  }

  void clip(float limit, float* values, Index count) const {
    CellActivationLoop{&simd::FloatUnaryLoops::clamp, clamp_within(limit)}(kernels_, values, count);
  }

  Lstm op_;
  const simd::Kernels& kernels_;
  std::size_t first_gate_;
  Index outputs_;
  CellActivationLoop of_gates_;
  CellActivationLoop of_candidates_;
  CellActivationLoop of_states_;
  Gates recurrent_;
  std::optional<Gates> projection_;
  std::array<std::shared_ptr<const GateTerms>, Lstm::kGates> terms_;
};

}  // namespace

Refusal full_lstm_refusal(const Graph& graph, const Node& node) {
  const Lstm& op = *node.op.as<Lstm>();
  for (const ops::CellFunction& function :
       {op.activation, op.gate_activation, op.state_activation.value_or(op.activation)}) {
    if (!CellActivationLoop::of(function.kind))
      return fmt::format("it has no cell with {}", to_string(function.kind));
  }
  if (has_input(node, Lstm::kAuxInput)) return "it has a second input";
  const auto are_matrices = [&](const std::vector<const Value*>& tensors) {
    return std::ranges::all_of(tensors, [&](const Value* tensor) {
      return suits_float_cell(tensor, op.hybrid) && tensor->type.dtype == tensors[0]->type.dtype;
    });
  };
  bool suits =
      are_float32(graph, node,
                  {Lstm::kInput, Lstm::kOutputState, Lstm::kCellState, Lstm::kProjectionBias}) &&
      are_matrices(of_each_gate(graph, node, Lstm::kInputWeights)) &&
      are_matrices(of_each_gate(graph, node, Lstm::kRecurrentWeights));
  if (has_input(node, Lstm::kProjection))
    suits = suits && are_matrices({constant_input(graph, node, Lstm::kProjection)});
  for (std::size_t input = Lstm::kPeepholes; input < Lstm::kAuxInput; ++input) {
    if (!has_input(node, input) || input == Lstm::kOutputState || input == Lstm::kCellState)
      continue;
    const bool is_bias = input >= Lstm::kBiases && input < Lstm::kProjection;
    suits = suits && constant_input(graph, node, input) != nullptr &&
            (!is_bias || are_float32(graph, node, {input}));
  }
  if (!suits) return "only a plain cell may be int8, and the weights must be constant matrices";
  if (std::min(units_of(graph, node), graph.type(node.outputs[0]).shape.last()) <
      Gates::kFewestColumns)
    return "it has few units or outputs, and is no plain cell";
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_full_lstm_kernel(const Lowering& lowering) {
  return std::make_unique<FullLstmKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
