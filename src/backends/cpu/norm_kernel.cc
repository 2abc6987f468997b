#include "backends/cpu/norm_kernel.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/nn/normalize.h"

namespace neurun::core::cpu {
namespace {

class NormKernel final : public Kernel {
 public:
  NormKernel(const Lowering& lowering, const Node& node)
      : inputs_(node.inputs.size()),
        columns_(lowering.type(node.inputs[0]).shape.last()),
        rows_(lowering.type(node.inputs[0]).shape.elements() / columns_),
        parts_(std::min(rows_, lowering.threads_for(0.4 * static_cast<double>(rows_ * columns_)))),
        loop_(lowering.kernels.for_channels(columns_).row.normalize) {
    const auto* layer = node.op.as<ops::LayerNorm>();
    terms_.centres = layer != nullptr;
    terms_.epsilon = layer != nullptr ? layer->epsilon : node.op.as<ops::RmsNorm>()->epsilon;
  }

  [[nodiscard]] std::string name() const override {
    return terms_.centres ? "layer norm" : "rms norm";
  }

  void run(const RunContext& context) const override {
    simd::NormTerms terms = terms_;
    if (inputs_ > 1) terms.scales = context.at<const float>(1);
    if (inputs_ > 2) terms.shifts = context.at<const float>(2);
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range rows = share_of(rows_, static_cast<Index>(part), parts_);
      const Index offset = rows.begin * columns_ * Index{sizeof(float)};
      loop_({context.addresses.front() + offset, context.addresses.back() + offset, rows.size(),
             columns_},
            terms);
    });
  }

 private:
  std::size_t inputs_;
  Index columns_;
  Index rows_;
  Index parts_;
  void (*loop_)(const simd::RowBlock&, const simd::NormTerms&);
  simd::NormTerms terms_{};
};

}  // namespace

Refusal norm_refusal(const Graph& graph, const Node& node) {
  constexpr Index kFewestLanes = 4;
  const Index columns = graph.type(node.inputs[0]).shape.last();
  for (const ValueId id : node.inputs) {
    if (id == kOmitted) continue;
    if (graph.type(id).dtype != DType::kFloat32) return "it has a kernel only for float32";
    if (graph.type(id).shape.elements() < columns) return "one scale or shift stands for all";
  }
  return columns < kFewestLanes ? "its rows are very short" : unless_same_element(graph, node);
}

std::unique_ptr<const Kernel> make_norm_kernel(const Lowering& lowering) {
  return std::make_unique<NormKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
