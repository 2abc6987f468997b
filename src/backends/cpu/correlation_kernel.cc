#include "backends/cpu/correlation_kernel.h"

#include <algorithm>

#include "backends/cpu/simd/exact.h"
#include "backends/cpu/taps_inside.h"
#include "base/thread_pool.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {
namespace {

class CorrelationKernel final : public Kernel {
 public:
  CorrelationKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::DepthwiseConv2D>()),
        in_(lowering.type(node.inputs[0]).shape),
        y_(op_.window.y.sweep(in_[1], lowering.type(node.inputs[1]).shape[1])),
        x_(op_.window.x.sweep(in_[2], lowering.type(node.inputs[1]).shape[2])),
        loop_(lowering.kernels.widest().fold->correlate),
        has_bias_(node.inputs.size() > 2 && node.inputs[2] != kOmitted),
        parts_(std::min(in_[0] * y_.output,
                        lowering.parts_for(0.15 * static_cast<double>(y_.taps * x_.taps) *
                                           static_cast<double>(
                                               lowering.type(node.outputs[0]).shape.elements())))) {
    if (const Value* bias = constant_input(lowering.graph(), node, 2))
      bias_.assign(bias->view().as<float>().begin(), bias->view().as<float>().end());
  }

  [[nodiscard]] std::string name() const override { return "correlation"; }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range rows = share_of(in_[0] * y_.output, static_cast<Index>(part), parts_);
      for (Index row = rows.begin; row < rows.end; ++row) make_row(context, row);
    });
  }

 private:
  void make_row(const RunContext& context, Index row) const {
    const Index channels = in_.last();
    const Range down = taps_reading_inside(y_, row % y_.output);
    const Index top = row / y_.output * y_.input + input_at(y_, row % y_.output, down.begin);
    simd::Correlation sum{};
    sum.channels = channels;
    sum.rows = down.size();
    sum.row_step = y_.dilation * x_.input * channels;
    sum.column_step = x_.dilation * channels;
    sum.weight_row_step = x_.taps * channels;
    sum.bias = has_bias_ && bias_.empty() ? context.at<const float>(2) : bias_.data();
    sum.finish = {.min = op_.clamp.min, .max = op_.clamp.max};
    sum.out = reinterpret_cast<float*>(context.addresses.back()) + row * x_.output * channels;
    for (Index column = 0; column < x_.output; ++column, sum.out += channels) {
      const Range across = taps_reading_inside(x_, column);
      sum.columns = across.size();
      if (sum.rows > 0 && sum.columns > 0) {
        sum.in = context.at<const float>(0) +
                 (top * x_.input + input_at(x_, column, across.begin)) * channels;
        sum.weights = context.at<const float>(1) + (down.begin * x_.taps + across.begin) * channels;
      }
      loop_(sum);
    }
  }

  ops::DepthwiseConv2D op_;
  Shape in_;
  ops::Sweep y_;
  ops::Sweep x_;
  void (*loop_)(const simd::Correlation&);
  bool has_bias_;
  /// If it is constant.
  std::vector<float> bias_;
  Index parts_;
};

}  // namespace

bool is_correlation(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::DepthwiseConv2D>() || graph.value(node.inputs[1]).constant) return false;
  const auto is_float32 = [&](ValueId id) {
    return id == kOmitted || graph.type(id).dtype == DType::kFloat32;
  };
  const Index channels = graph.type(node.outputs[0]).shape.last();
  return std::ranges::all_of(node.inputs, is_float32) && is_float32(node.outputs[0]) &&
         graph.type(node.inputs[0]).shape.last() == channels;
}

std::unique_ptr<const Kernel> make_correlation_kernel(const Lowering& lowering) {
  return std::make_unique<CorrelationKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
