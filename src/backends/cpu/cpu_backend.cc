#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <array>

#include "backends/cpu/attention/attention_kernel.h"
#include "backends/cpu/attention/rope_kernel.h"
#include "backends/cpu/attention/token_cache_kernel.h"
#include "backends/cpu/blocks/block_group.h"
#include "backends/cpu/blocks/block_kernels.h"
#include "backends/cpu/choice_kernel.h"
#include "backends/cpu/copies/copies.h"
#include "backends/cpu/copies/gather.h"
#include "backends/cpu/copies/indexed.h"
#include "backends/cpu/copies/update_slice.h"
#include "backends/cpu/correlation_kernel.h"
#include "backends/cpu/counting_kernels.h"
#include "backends/cpu/dynamic_quantize_kernel.h"
#include "backends/cpu/elementwise/elementwise_kernel.h"
#include "backends/cpu/elementwise/exact_steps.h"
#include "backends/cpu/elementwise/steps.h"
#include "backends/cpu/fold_kernel.h"
#include "backends/cpu/grid_sample_kernel.h"
#include "backends/cpu/grouping.h"
#include "backends/cpu/instance_norm_kernel.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/matmul/matmul_kernel.h"
#include "backends/cpu/norm_kernel.h"
#include "backends/cpu/random_kernel.h"
#include "backends/cpu/recurrent/lstm_kernel.h"
#include "backends/cpu/recurrent/rnn_kernels.h"
#include "backends/cpu/recurrent/svdf_kernel.h"
#include "backends/cpu/row_kernels.h"
#include "backends/cpu/spectrum_kernels.h"
#include "backends/cpu/top_k_kernel.h"
#include "backends/cpu/unpooling_kernels.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/order.h"
#include "ops/math/random.h"
#include "ops/nn/attention.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/grid_sample.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/rope.h"
#include "ops/nn/token_cache.h"
#include "ops/nn/unpooling.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/slice.h"
#include "ops/tensor/update.h"

namespace neurun::core {
namespace cpu {
namespace {

/// Operations that each run as a kernel of their own.
struct LoneFamily {
  bool (*holds)(const Graph& graph, const Node& node);
  Refusal (*refusal)(const Graph& graph, const Node& node);
  std::unique_ptr<const Kernel> (*lower)(const Lowering& lowering);
};

template <class... Ops>
bool is_one_of(const Graph& /*graph*/, const Node& node) {
  return (node.op.is<Ops>() || ...);
}

constexpr std::array kLoneFamilies{
    LoneFamily{[](const Graph&, const Node& node) { return is_copy(node.op); }, copy_refusal,
               make_copy},
    LoneFamily{is_fold, fold_refusal, make_fold_kernel},
    LoneFamily{needs_divisor_check, elementwise_refusal, make_checked_division},
    LoneFamily{is_row_operation, row_refusal, make_row_kernel},
    LoneFamily{is_one_of<ops::BlockMatMul>, block_product_refusal, make_block_product_kernel},
    LoneFamily{is_one_of<ops::BlockGather>, block_gather_refusal, make_block_gather_kernel},
    LoneFamily{is_one_of<ops::BatchMatMul>, matmul_refusal, make_matmul_kernel},
    LoneFamily{is_one_of<ops::Attention>, attention_refusal, make_attention_kernel},
    LoneFamily{is_one_of<ops::Rope>, rope_refusal, make_rope_kernel},
    LoneFamily{is_one_of<ops::WriteTokens>, [](const Graph&, const Node&) { return Refusal(); },
               make_token_cache_kernel},
    LoneFamily{is_one_of<ops::LayerNorm, ops::RmsNorm, ops::NormOfSum>, norm_refusal,
               make_norm_kernel},
    LoneFamily{is_one_of<ops::InstanceNorm>, instance_norm_refusal, make_instance_norm_kernel},
    LoneFamily{is_one_of<ops::MaxPoolWithArgmax, ops::MaxUnpool>, unpooling_refusal,
               make_unpooling_kernel},
    LoneFamily{is_correlation, [](const Graph&, const Node&) { return Refusal(); },
               make_correlation_kernel},
    LoneFamily{is_one_of<ops::GridSample>, grid_sample_refusal, make_grid_sample_kernel},
    LoneFamily{is_one_of<ops::DynamicQuantize>, [](const Graph&, const Node&) { return Refusal(); },
               make_dynamic_quantize_kernel},
    LoneFamily{is_spectrum_operation, spectrum_refusal, make_spectrum_kernel},
    LoneFamily{is_gather, gather_refusal, make_gather_kernel},
    LoneFamily{is_indexed_move, indexed_refusal, make_indexed_kernel},
    LoneFamily{is_one_of<ops::DynamicUpdateSlice>, update_slice_refusal, make_update_slice_kernel},
    LoneFamily{is_counting, counting_refusal, make_counting_kernel},
    LoneFamily{is_one_of<ops::TopK>, top_k_refusal, make_top_k_kernel},
    LoneFamily{is_one_of<ops::Random>, random_refusal, make_random_kernel},
    LoneFamily{is_one_of<ops::Compare, ops::Select>, choice_refusal, make_choice_kernel},
    LoneFamily{is_one_of<ops::Svdf>, svdf_refusal, make_svdf_kernel},
    LoneFamily{is_one_of<ops::Lstm>, lstm_refusal, make_lstm_kernel},
    LoneFamily{is_one_of<ops::Gru, ops::Rnn>, rnn_refusal, make_rnn_kernel}};

/// Null for the layers and elementwise operations, which form chains, and for what has no kernel.
const LoneFamily* lone_family_of(const Graph& graph, const Node& node) {
  const auto* found = std::ranges::find_if(
      kLoneFamilies, [&](const LoneFamily& family) { return family.holds(graph, node); });
  return found != kLoneFamilies.end() ? found : nullptr;
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(Isa isa, bool bf16) : kernels_(isa, bf16) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }

  [[nodiscard]] Refusal refusal(const Graph& graph, NodeId id) const override {
    const Node& node = graph.node(id);
    if (node.inputs.empty() || node.inputs[0] == kOmitted)
      return "it has no kernel for this operation";
    const auto has_tiny_steps = [&](ValueId value) {
      constexpr float kLeastScale = 0x1p-100F;  // With it, no flushed number is half a step.
      const float scale = graph.type(value).quant.scale;
      return scale != 0 && scale < kLeastScale;
    };
    if (has_tiny_steps(node.inputs[0]) || std::ranges::any_of(node.outputs, has_tiny_steps))
      return "its scale is nearly subnormal";
    if (graph.type(node.inputs[0]).shape.elements() == 0) return "its input is empty";
    if (node.outputs.size() == 1 && graph.type(node.outputs[0]).shape.elements() == 0)
      return "its output is empty";
    if (const LoneFamily* family = lone_family_of(graph, node)) return family->refusal(graph, node);
    if (is_layer(node.op)) return layer_refusal(graph, node);
    if (is_elementwise(node.op)) return elementwise_refusal(graph, node);
    return "it has no kernel for this operation";
  }

  [[nodiscard]] bool still_takes(const Graph& graph, NodeId id) const override {
    const Node& node = graph.node(id);
    if (!is_weighted(node.op) || is_correlation(graph, node) ||
        Preparations::reads_what_varies(graph, node)) {
      return !refusal(graph, id);
    }
    return !unless_compact(layer_of(graph, node));
  }

  [[nodiscard]] bool takes_in(const Node& node, std::size_t input) const override {
    if (node.op.is<ops::Gather>()) return input == 0;
    if (node.op.is<ops::BatchMatMul>()) return input == 1;
    if (node.op.is<ops::BlockMatMul>() || node.op.is<ops::BlockGather>()) return input > 0;
    if (node.op.is<ops::Svdf>()) return input == 1 || input == 2;
    if (node.op.is<ops::Lstm>()) return is_gate_constant(input);
    if (node.op.is<ops::Gru>() || node.op.is<ops::Rnn>()) return is_rnn_constant(node, input);
    return is_weighted(node.op) && input > 0;
  }

  [[nodiscard]] Group group(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free,
                            Preparations& preparations) const override {
    const Node& node = graph.node(first);
    if (node.op.is<ops::BlockMatMul>()) {
      return {.nodes = BlockGroup::around(graph, first, is_free).nodes(), .takes_pitch = true};
    }
    if (const NodeId fold = fold_of_halves(graph, node); fold != kNoNode && is_free(fold))
      return {.nodes = {first, fold}};
    if (std::vector nodes = softmax_of_halves(graph, first);
        !nodes.empty() && is_free(nodes[1]) && is_free(nodes[2]))
      return {.nodes = std::move(nodes)};
    if (lone_family_of(graph, node) == nullptr)
      return group_chain(graph, first, is_free, kernels_, preparations);
    if (is_one_of<ops::LayerNorm, ops::RmsNorm, ops::InstanceNorm, ops::Rope,
                  ops::DynamicUpdateSlice, ops::UpdateNd, ops::UpdateElements>(graph, node)) {
      return {.nodes = {first}, .overwritable = {node.inputs[0]}};
    }
    return {.nodes = {first}, .takes_pitch = is_copy(node.op) && !node.op.keeps_bytes()};
  }

  [[nodiscard]] std::unique_ptr<const Kernel> lower(const LowerRequest& request) const override {
    const Lowering lowering{request, kernels_};
    if (const LoneFamily* family = lone_family_of(request.graph, lowering.first_node())) {
      return family->lower(lowering);
    }
    if (request.group.nodes.back() == fold_of_halves(request.graph, lowering.first_node()))
      return make_fold_kernel(lowering);
    if (request.group.nodes == softmax_of_halves(request.graph, request.group.nodes.front()))
      return make_row_kernel(lowering);
    const auto is_a_layer = [&](NodeId id) { return is_layer(request.graph.node(id).op); };
    return std::ranges::any_of(request.group.nodes, is_a_layer) ? make_layers_kernel(lowering)
                                                                : make_elementwise_kernel(lowering);
  }

 private:
  KernelSets kernels_;
};

}  // namespace
}  // namespace cpu

std::shared_ptr<const Backend> make_cpu_backend(Isa isa, bool bf16) {
  return std::make_shared<cpu::CpuBackend>(isa, bf16);
}

}  // namespace neurun::core
