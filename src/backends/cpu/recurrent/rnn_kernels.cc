#include "backends/cpu/recurrent/rnn_kernels.h"

#include <optional>

#include "backends/cpu/recurrent/cell_kernel.h"
#include "base/rounding.h"
#include "ops/recurrent/rnn.h"

namespace neurun::core::cpu {
namespace {

using ops::CellActivation;
using ops::Gru;
using ops::Rnn;
using Inputs = ops::SingleStateInputs;

constexpr std::size_t kNoBias = SIZE_MAX;

/// Some rows of a node's float weights and of their bias, as constants of their own.
class GateSlice {
 public:
  GateSlice(const Lowering& lowering, std::size_t weights, std::size_t bias,
            std::optional<Range> rows = std::nullopt) {
    const auto cut = [&](std::size_t input) -> std::optional<Value> {
      const Value* whole = constant_input(lowering.graph(), lowering.first_node(), input);
      if (whole == nullptr) return std::nullopt;
      if (!rows) return *whole;
      Shape shape = whole->type.shape;
      const auto row_size = static_cast<Index>(whole->type.bytes()) / shape[0];
      shape[0] = rows->size();
      return Value{whole->type.with_shape(shape), "",
                   whole->constant->slice(rows->begin * row_size, rows->size() * row_size)};
    };
    weights_ = cut(weights);
    bias_ = cut(bias);
  }

  [[nodiscard]] GateConstants constants(ops::InputQuantization hybrid = {}) const {
    GateConstants listed{.weights = {&*weights_}, .hybrid = hybrid};
    if (bias_) listed.biases = {&*bias_};
    return listed;
  }

 private:
  std::optional<Value> weights_;
  std::optional<Value> bias_;
};

/// Unless it resets the sum, the candidate has a product of its own, with the memory.
class GruKernel final : public CellKernel {
 public:
  GruKernel(const Lowering& lowering, const Gru& op)
      : CellKernel(lowering, {op.order, 3, Inputs::kState, Gru::kLengths, op.every_step},
                   GateSlice(lowering, Inputs::kWeights, Inputs::kBias).constants()),
        loops_(lowering.kernels.widest().cell),
        recurrent_(recurrent_gates(lowering, {0, op.resets_sum ? 3 : 2})) {
    if (!op.resets_sum) candidate_ = recurrent_gates(lowering, {2, 3});
  }

  [[nodiscard]] std::string name() const override { return "gru"; }

 private:
  Gates recurrent_gates(const Lowering& lowering, Range gates) {
    const GateSlice slice(lowering, Inputs::kRecurrentWeights, Gru::kRecurrentBias,
                          Range{gates.begin * units(), gates.end * units()});
    return make_gates(lowering, gates.begin, slice.constants());
  }

  void recall(const Step& step) const override {
    multiply(recurrent_, step, step.state, step.recalled);
    if (!candidate_) return;
    for (Index batch = 0; batch < batches(); ++batch) {
      loops_.gru_reset(step.fed.at(batch), step.recalled.at(batch), units(), step.state.at(batch),
                       step.memory.at(batch));
    }
    multiply(*candidate_, step, step.memory,
             {step.recalled.data + 2 * units() * Index{sizeof(float)}, step.recalled.stride});
  }

  void advance(const Step& step, Index batch) const override {
    loops_.gru(step.fed.at(batch), step.recalled.at(batch), units(), !candidate_,
               step.state.at(batch));
  }

  const simd::CellLoops& loops_;
  Gates recurrent_;
  std::optional<Gates> candidate_;
};

class RnnKernel final : public CellKernel {
 public:
  RnnKernel(const Lowering& lowering, const Rnn& op)
      : CellKernel(lowering, {op.order, 1, Inputs::kState, Rnn::kLengths},
                   GateSlice(lowering, Inputs::kWeights, Inputs::kBias).constants(op.hybrid)),
        kernels_(lowering.kernels.widest()),
        activation_(*CellActivationLoop::of(op.activation.kind)),
        recurrent_(make_gates(
            lowering, 0,
            GateSlice(lowering, Inputs::kRecurrentWeights, kNoBias).constants(op.hybrid))) {
    if (op.sum_clip > 0) clip_.finish = {.min = -op.sum_clip, .max = op.sum_clip};
  }

  [[nodiscard]] std::string name() const override { return "rnn"; }

 private:
  void recall(const Step& step) const override {
    multiply(recurrent_, step, step.state, step.recalled);
  }

  void advance(const Step& step, Index batch) const override {
    auto* state = step.state.at<std::byte>(batch);
    const Index columns = round_up(units(), kernels_.lanes);
    kernels_.binary.add({{step.fed.at<std::byte>(batch)},
                         {step.recalled.at<std::byte>(batch)},
                         state,
                         0,
                         1,
                         columns},
                        clip_);
    activation_(kernels_, step.state.at(batch), columns);
  }

  const simd::Kernels& kernels_;
  CellActivationLoop activation_;
  Gates recurrent_;
  simd::ElementwiseParams clip_{.a = {}, .b = {}, .finish = kNoClamp};
};

bool is_plain_cell(const Node& node) {
  if (const auto* gru = node.op.as<Gru>()) {
    return gru->activation.kind == CellActivation::kTanh &&
           gru->gate_activation.kind == CellActivation::kSigmoid && gru->sum_clip == 0;
  }
  return CellActivationLoop::of(node.op.as<Rnn>()->activation.kind) &&
         !has_input(node, Rnn::kAuxInput);
}

}  // namespace

bool is_rnn_constant(const Node& node, std::size_t input) {
  return (input >= Inputs::kWeights && input <= Inputs::kBias) ||
         (node.op.is<Gru>() && input == Gru::kRecurrentBias);
}

Refusal rnn_refusal(const Graph& graph, const Node& node) {
  if (!is_plain_cell(node)) return "it has a kernel only for a plain cell";
  for (std::size_t input = 0; input <= Gru::kRecurrentBias; ++input) {
    const Value* constant = constant_input(graph, node, input);
    const auto* rnn = node.op.as<Rnn>();
    if (rnn != nullptr && is_rnn_constant(node, input) && suits_float_cell(constant, rnn->hybrid) &&
        constant->type.shape[0] >= Gates::kFewestColumns) {
      continue;
    }
    const bool is_computed = has_input(node, input) && constant == nullptr;
    if (!are_float32(graph, node, {input}) || (is_computed && is_rnn_constant(node, input)))
      return "it has a kernel only for float32, with constant weights";
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_rnn_kernel(const Lowering& lowering) {
  const Op& op = lowering.first_node().op;
  if (const auto* gru = op.as<Gru>()) return std::make_unique<GruKernel>(lowering, *gru);
  return std::make_unique<RnnKernel>(lowering, *op.as<Rnn>());
}

}  // namespace neurun::core::cpu
