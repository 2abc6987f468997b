#include "backends/cpu/layers/weighted.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/nn/convolution.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

Refusal integer_refusal(const WeightedLayer& layer, bool sums_in_float) {
  if (sums_in_float && !layer.has_one_zero_point()) return "its weights have several zero points";
  for (Index channel = 0; channel < layer.channels; ++channel) {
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

WeightSpread spread_of(const WeightedLayer& layer, const std::byte* weights) {
  constexpr Index kPiece = 1024;
  std::array<std::int16_t, kPiece> centred;
  WeightSpread spread;
  std::int16_t largest = 0;
  for (Index done = 0; done < layer.depth; done += kPiece) {
    const Index count = std::min(kPiece, layer.depth - done);
    centre_bytes(layer.weights.type, weights + done, count, centred.data());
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

}  // namespace

std::shared_ptr<const WeightSpreads> WeightSpreads::of(const Graph& graph,
                                                       const WeightedLayer& layer,
                                                       Preparations& preparations) {
  const auto measure = [&](std::byte* all) {
    ByteReader reader(*layer.weights.constant);
    for (Index channel = 0; channel < layer.channels; ++channel) {
      reinterpret_cast<WeightSpread*>(all)[channel] =
          spread_of(layer, reader.at(channel * layer.depth, layer.depth));
    }
  };
  return preparations.get(graph, layer.node, 0, [&] {
    auto spreads = std::make_shared<WeightSpreads>();
    spreads->by_channel = preparations.weights().pack(
        *layer.weights.constant, fmt::format("spreads {}", digest_of(layer.weights.type)),
        layer.channels * sizeof(WeightSpread), measure);
    for (const auto& [sum, sum_of_sizes, most] :
         std::span(spreads->by_channel->as<WeightSpread>(), layer.channels)) {
      spreads->largest = std::max<Index>(spreads->largest, most);
      spreads->largest_of_one_sign =
          std::max(spreads->largest_of_one_sign, (Index{sum_of_sizes} + std::abs(sum)) / 2);
    }
    return spreads;
  });
}

std::shared_ptr<const LayerWeights> LayerWeights::prepare(const Lowering& lowering,
                                                          const Layer& layer, Form form,
                                                          Index variant,
                                                          FunctionRef<void(LayerWeights&)> fill) {
  return lowering.prepare(*layer.node, variant * 256 + static_cast<Index>(form), [&] {
    auto weights = std::make_shared<LayerWeights>();
    fill(*weights);
    return weights;
  });
}

std::vector<std::int16_t> centred_weights(const WeightedLayer& layer) {
  std::vector<std::int16_t> centred(layer.depth * layer.channels);
  centre_bytes(layer.weights.type, ByteReader(*layer.weights.constant).all(), std::ssize(centred),
               centred.data());
  return centred;
}

Refusal weighted_refusal(const Graph& graph, const Node& node) {
  const WeightedLayer layer(graph, node);
  const bool is_depthwise = node.op.is<ops::DepthwiseConv2D>();
  const bool keeps_sums = layer.keeps_sums() && !is_depthwise;
  const bool reads_bias =
      keeps_sums && layer.bias_id != kOmitted && graph.type(layer.bias_id).dtype == DType::kInt32;
  if (!(reads_bias ? layer.weights.constant.has_value() : layer.has_constant_operands()))
    return "its weights or its bias are not constant";
  if (Refusal refusal = unless_compact(layer_of(graph, node))) return refusal;
  if (keeps_sums) {
    const bool clamps_integers = layer.out.dtype == DType::kInt32 && !layer.clamp.is_none();
    return clamps_integers ? "it clamps its sums" : Refusal();
  }
  if (layer.is_wide()) {
    const bool has_long_sums = is_depthwise && layer.in.dtype == DType::kInt16 && layer.depth > 255;
    return has_long_sums ? "its window has over 255 taps" : wide_refusal(layer);
  }
  if (Refusal refusal = unless_same_element(graph, node)) return refusal;
  return layer.in.is_quantized() ? integer_refusal(layer, is_depthwise) : std::nullopt;
}

}  // namespace neurun::core::cpu
