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
        parts_(std::min(rows_, lowering.parts_for(0.4 * static_cast<double>(rows_ * columns_)))),
        kernels_(lowering.kernels.for_channels(columns_)),
        adds_(node.op.is<ops::NormOfSum>()) {
    if (const auto* both = node.op.as<ops::NormOfSum>()) {
      terms_.centres = both->centres;
      terms_.epsilon = both->epsilon;
      return;
    }
    const auto* layer = node.op.as<ops::LayerNorm>();
    terms_.centres = layer != nullptr;
    terms_.epsilon = layer != nullptr ? layer->epsilon : node.op.as<ops::RmsNorm>()->epsilon;
  }

  [[nodiscard]] std::string name() const override {
    return std::string(adds_ ? "add, " : "") + (terms_.centres ? "layer norm" : "rms norm");
  }

  void run(const RunContext& context) const override {
    simd::NormTerms terms = terms_;
    const std::size_t scales = adds_ ? 2 : 1;
    if (inputs_ > scales) terms.scales = context.at<const float>(scales);
    if (inputs_ > scales + 1) terms.shifts = context.at<const float>(scales + 1);
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range rows = share_of(rows_, static_cast<Index>(part), parts_);
      // Sums are read again while they are in the nearest cache.
      const Index step = adds_ ? std::max<Index>(2048 / columns_, 1) : rows.size();
      for (Index row = rows.begin; row < rows.end; row += step) {
        normalize(context, row, std::min(step, rows.end - row), terms);
      }
    });
  }

 private:
  void normalize(const RunContext& context, Index first, Index rows,
                 const simd::NormTerms& terms) const {
    const Index stride = columns_ * Index{sizeof(float)};
    const auto at = [&](std::size_t port) { return context.addresses[port] + first * stride; };
    if (adds_) {
      kernels_.binary.add(
          {{at(0), stride}, {at(1), stride}, at(inputs_ + 1), stride, rows, columns_},
          {.a = {}, .b = {}, .finish = kNoClamp});
    }
    kernels_.row.normalize({at(adds_ ? inputs_ + 1 : 0), at(inputs_), rows, columns_}, terms);
  }

  std::size_t inputs_;
  Index columns_;
  Index rows_;
  Index parts_;
  const simd::Kernels& kernels_;
  bool adds_;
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
