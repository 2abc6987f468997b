#include "device/weighted_layer.h"

#include <algorithm>
#include <cmath>

#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core {
namespace {

template <class T>
std::vector<T> padded_copy(const Value* bias, std::int64_t size) {
  std::vector<T> padded(size);
  if (bias != nullptr) std::ranges::copy(bias->view().as<T>(), padded.begin());
  return padded;
}

}  // namespace

bool is_weighted(const Op& op) {
  return op.is<ops::Conv2D>() || op.is<ops::FullyConnected>() || op.is<ops::DepthwiseConv2D>();
}

WeightedLayer::WeightedLayer(const Graph& graph, const Node& of_node)
    : node(of_node),
      in(graph.type(node.inputs[0])),
      out(graph.type(node.outputs[0])),
      weights(graph.value(node.inputs[1])),
      channels(out.shape.last()),
      tap_depth(weights.type.shape.last()),
      depth(tap_depth) {
  const auto read = [&](const auto& op, std::size_t bias_input) {
    clamp = op.clamp;
    hybrid = op.hybrid;
    if (bias_input < node.inputs.size()) bias_id = node.inputs[bias_input];
    if (bias_id != kOmitted && graph.value(bias_id).constant) bias = &graph.value(bias_id);
    depth = tap_depth * weights.type.shape.product(1, weights.type.shape.rank() - 1);
  };
  if (is_weighted(node.op)) {
    if (node.inputs.size() > ops::kZeroPointInput)
      zero_point_id = node.inputs[ops::kZeroPointInput];
    if (node.inputs.size() > ops::kScalesInput) scales_id = node.inputs[ops::kScalesInput];
  }
  if (const auto* conv = node.op.as<ops::Conv2D>()) {
    groups = in.shape.last() / tap_depth;
    read(*conv, 2);
  } else if (const auto* depthwise = node.op.as<ops::DepthwiseConv2D>()) {
    tap_depth = 1;
    read(*depthwise, 2);
  } else if (const auto* dense = node.op.as<ops::FullyConnected>()) {
    read(*dense, 2);
  } else if (const auto* transposed = node.op.as<ops::TransposeConv2D>()) {
    groups = in.shape.last() / tap_depth;
    read(*transposed, 3);
  } else {
    const bool is_transposed = node.op.as<ops::BatchMatMul>()->transpose_a;
    depth = tap_depth = in.shape[in.shape.rank() - (is_transposed ? 2 : 1)];
  }
}

bool WeightedLayer::has_one_zero_point() const {
  const Quantization& quant = weights.type.quant;
  for (std::int64_t channel = 1; quant.per_axis && channel < channels; ++channel) {
    if (quant.zero_point_at(channel) != quant.zero_point_at(0)) return false;
  }
  return true;
}

WeightedLayer::Sweeps WeightedLayer::sweeps() const {
  const Shape& taps = weights.type.shape;
  const auto slide = [&](const ops::Window2D& window) {
    return Sweeps{window.y.sweep(in.shape[1], taps[1]), window.x.sweep(in.shape[2], taps[2])};
  };
  if (const auto* conv = node.op.as<ops::Conv2D>()) return slide(conv->window);
  if (const auto* depthwise = node.op.as<ops::DepthwiseConv2D>()) return slide(depthwise->window);
  if (const auto* transposed = node.op.as<ops::TransposeConv2D>()) {
    return {transposed->window.y.transposed_sweep(in.shape[1], taps[1], out.shape[1]),
            transposed->window.x.transposed_sweep(in.shape[2], taps[2], out.shape[2])};
  }
  return {every_position(out.shape.product(0, out.shape.rank() - 1)), every_position(1)};
}

std::vector<float> WeightedLayer::float_biases(std::int64_t size) const {
  return padded_copy<float>(bias, size);
}

std::vector<std::int32_t> WeightedLayer::integer_biases(std::int64_t size) const {
  return padded_copy<std::int32_t>(bias, size);
}

float WeightedLayer::rescale(std::int64_t channel) const {
  return rescale_factor(double{in.quant.scale} * weights.type.quant.scale_at(channel),
                        out.quant.scale);
}

double WeightedLayer::largest_sum(std::int64_t channel) const {
  const double offset =
      bias != nullptr ? reinterpret_cast<const std::int32_t*>(bias->constant->data())[channel] : 0;
  return 255.0 * 255 * static_cast<double>(depth) + std::abs(offset);
}

}  // namespace neurun::core
