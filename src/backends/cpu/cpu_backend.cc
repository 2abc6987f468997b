#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/copies/copies.h"
#include "backends/cpu/elementwise/elementwise_kernel.h"
#include "backends/cpu/elementwise/steps.h"
#include "backends/cpu/grouping.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/matmul_kernel.h"
#include "backends/cpu/row_kernels.h"
#include "ops/matmul.h"

namespace neurun::core {
namespace cpu {
namespace {

enum class Family : std::uint8_t { kNone, kCopy, kRows, kMatMul, kLayer, kElementwise };

Family family_of(const Graph& graph, const Node& node) {
  if (is_copy(node.op)) return Family::kCopy;
  if (is_row_operation(graph, node)) return Family::kRows;
  if (node.op.is<ops::BatchMatMul>()) return Family::kMatMul;
  if (is_layer(node.op)) return Family::kLayer;
  return is_elementwise(node.op) ? Family::kElementwise : Family::kNone;
}

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(Isa isa) : kernels_(isa) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }

  [[nodiscard]] Refusal refusal(const Graph& graph, NodeId id) const override {
    const Node& node = graph.node(id);
    if (node.inputs.empty() || node.inputs[0] == kOmitted)
      return "it has no kernel for this operation";
    if (graph.type(node.inputs[0]).shape.elements() == 0) return "its input is empty";
    switch (family_of(graph, node)) {
      case Family::kCopy:
        return copy_refusal(graph, node);
      case Family::kRows:
        return row_refusal(graph, node);
      case Family::kMatMul:
        return matmul_refusal(graph, node);
      case Family::kLayer:
        return layer_refusal(graph, node);
      case Family::kElementwise:
        return elementwise_refusal(graph, node);
      default:
        return "it has no kernel for this operation";
    }
  }

  [[nodiscard]] Group group(const Graph& graph, NodeId first,
                            FunctionRef<bool(NodeId)> is_free) const override {
    const Node& node = graph.node(first);
    const Family family = family_of(graph, node);
    if (family >= Family::kLayer) return group_chain(graph, first, is_free, kernels_);
    return {.nodes = {first}, .takes_pitch = family == Family::kCopy && !node.op.keeps_bytes()};
  }

  [[nodiscard]] std::unique_ptr<const Kernel> lower(const LowerRequest& request) const override {
    const Lowering lowering{request, kernels_};
    const std::vector<NodeId>& nodes = request.group.nodes;
    switch (family_of(request.graph, request.graph.node(nodes.front()))) {
      case Family::kCopy:
        return make_copy(lowering);
      case Family::kRows:
        return make_row_kernel(lowering);
      case Family::kMatMul:
        return make_matmul_kernel(lowering);
      default:
        const auto is_a_layer = [&](NodeId id) { return is_layer(request.graph.node(id).op); };
        return std::any_of(nodes.begin(), nodes.end(), is_a_layer)
                   ? make_layers_kernel(lowering)
                   : make_elementwise_kernel(lowering);
    }
  }

 private:
  KernelSets kernels_;
};

}  // namespace
}  // namespace cpu

std::shared_ptr<const Backend> make_cpu_backend(Isa isa) {
  return std::make_shared<cpu::CpuBackend>(isa);
}

}  // namespace neurun::core
