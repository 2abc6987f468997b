#include "backends/cpu/layers/weighted.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {
namespace {

auto attribute_of(const Op& op, auto read) {
  if (const auto* conv = op.as<ops::Conv2D>()) return read(*conv);
  if (const auto* dense = op.as<ops::FullyConnected>()) return read(*dense);
  return read(*op.as<ops::DepthwiseConv2D>());
}

template <class T>
std::vector<T> padded_copy(const Value* bias, Index size) {
  std::vector<T> padded(size);
  if (bias != nullptr) {
    const std::span<const T> given = bias->view().as<T>();
    std::copy(given.begin(), given.end(), padded.begin());
  }
  return padded;
}

Refusal integer_refusal(const WeightedLayer& layer, bool sums_in_float) {
  const Quantization& quant = layer.weights.type.quant;
  for (Index channel = 0; channel < layer.channels; ++channel) {
    if (quant.zero_point_at(channel) != quant.zero_point_at(0)) {
      return "its weights have several zero points";
    }
    if (sums_in_float && layer.largest_sum(channel) >= 0x1p31) return "its sums could wrap around";
    const double largest = std::min(layer.largest_sum(channel), 0x1p31);
    if (Refusal refusal = unless_roundable(largest * layer.rescale(channel))) return refusal;
  }
  // The products and what they add to a bias must be whole numbers in float32.
  if (sums_in_float && layer.depth > 128) return "its window has over 128 taps";
  return std::nullopt;
}

Refusal wide_refusal(const WeightedLayer& layer) {
  const bool is_hybrid = layer.in.dtype == DType::kFloat32;
  if (is_hybrid && layer.hybrid == ops::InputQuantization::kNone)
    return "it dequantizes its weights";
  if (is_hybrid && layer.depth > 1 << 16) return "its sums could wrap around";
  bool is_centred = layer.weights.type.dtype == DType::kInt8 && layer.in.quant.zero_point == 0;
  for (Index channel = 0; channel < layer.channels; ++channel) {
    is_centred = is_centred && layer.weights.type.quant.zero_point_at(channel) == 0;
  }
  return is_centred ? Refusal() : "its weights or its input have a zero point";
}

}  // namespace

WeightedLayer::WeightedLayer(const Graph& graph, const Node& node)
    : in(graph.type(node.inputs[0])),
      out(graph.type(node.outputs[0])),
      weights(graph.value(node.inputs[1])),
      bias(constant_input(graph, node, 2)),
      clamp(attribute_of(node.op, [](const auto& op) { return op.clamp; })),
      hybrid(attribute_of(node.op, [](const auto& op) { return op.hybrid; })),
      channels(out.shape.last()),
      depth(weights.type.shape.elements() / channels),
      groups(node.op.is<ops::Conv2D>() ? in.shape.last() / weights.type.shape.last() : 1) {}

std::vector<float> WeightedLayer::float_biases(Index size) const {
  return padded_copy<float>(bias, size);
}

std::vector<std::int32_t> WeightedLayer::integer_biases(Index size) const {
  return padded_copy<std::int32_t>(bias, size);
}

float WeightedLayer::rescale(Index channel) const {
  return rescale_factor(double{in.quant.scale} * weights.type.quant.scale_at(channel),
                        out.quant.scale);
}

double WeightedLayer::largest_sum(Index channel) const {
  const double offset =
      bias != nullptr ? reinterpret_cast<const std::int32_t*>(bias->constant->data())[channel] : 0;
  return 255.0 * 255 * static_cast<double>(depth) + std::abs(offset);
}

WeightSpread spread_of(const WeightedLayer& layer, Index channel) {
  constexpr Index kPiece = 1024;
  std::array<std::int16_t, kPiece> centred;
  WeightSpread spread;
  std::int16_t largest = 0;
  for (Index done = 0; done < layer.depth; done += kPiece) {
    const Index count = std::min(kPiece, layer.depth - done);
    centre_bytes(layer.weights.type, layer.weights.constant->data() + channel * layer.depth + done,
                 count, centred.data());
    for (const std::int16_t weight : std::span(centred).first(count)) {
      const std::int16_t size = std::max(weight, static_cast<std::int16_t>(-weight));
      spread.sum += weight;
      spread.sum_of_sizes += size;
      largest = std::max(largest, size);
    }
  }
  spread.largest = largest;
  return spread;
}

bool is_weighted(const Op& op) {
  return op.is<ops::Conv2D>() || op.is<ops::FullyConnected>() || op.is<ops::DepthwiseConv2D>();
}

Refusal weighted_refusal(const Graph& graph, const Node& node) {
  const WeightedLayer layer(graph, node);
  const bool has_bias = node.inputs.size() > 2 && node.inputs[2] != kOmitted;
  if (!layer.weights.constant || (has_bias && layer.bias == nullptr)) {
    return "its weights or its bias are not constant";
  }
  if (Refusal refusal = unless_compact(layer_of(graph, node))) return refusal;
  const bool is_depthwise = node.op.is<ops::DepthwiseConv2D>();
  if (layer.is_wide()) {
    const bool has_long_sums = is_depthwise && layer.in.dtype == DType::kInt16 && layer.depth > 255;
    return has_long_sums ? "its window has over 255 taps" : wide_refusal(layer);
  }
  if (Refusal refusal = unless_same_element(graph, node)) return refusal;
  return layer.in.is_quantized() ? integer_refusal(layer, is_depthwise) : std::nullopt;
}

}  // namespace neurun::core::cpu
