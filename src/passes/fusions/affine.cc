// A product with a constant, or a sum, after a float layer: a bias, or a batch normalisation.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/math/binary.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/convolution.h"
#include "ops/nn/transpose_conv.h"
#include "passes/fusions/clamps.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// Nothing unless it is a float layer with constant operands and no clamp.
std::optional<std::size_t> bias_input_of(Rewriter& rewriter, const Node& node) {
  std::optional<std::size_t> place;
  const auto look_at = [&](const auto* op, std::size_t bias) {
    if (op != nullptr && op->clamp.is_none()) place = bias;
  };
  look_at(node.op.as<ops::Conv2D>(), 2);
  look_at(node.op.as<ops::DepthwiseConv2D>(), 2);
  look_at(node.op.as<ops::FullyConnected>(), 2);
  look_at(node.op.as<ops::TransposeConv2D>(), 3);
  look_at(node.op.as<ops::BlockMatMul>(), ops::kBlockBiasInput);
  if (!place || rewriter.is_pinned(node) || !rewriter.is_weight(node.inputs[1]))
    return std::nullopt;
  if (rewriter.type(node.inputs[0]).is_quantized()) return std::nullopt;
  const bool has_bias = *place < node.inputs.size() && node.inputs[*place] != kOmitted;
  return !has_bias || rewriter.is_weight(node.inputs[*place]) ? place : std::nullopt;
}

/// For each channel. Nothing unless the value is a finite constant that varies along no other axis.
std::optional<std::vector<float>> channel_terms(Rewriter& rewriter, ValueId id,
                                                std::int64_t channels) {
  const Value& value = rewriter.graph().value(id);
  const Shape& shape = value.type.shape;
  if (!rewriter.is_weight(id) || value.type.dtype != DType::kFloat32 ||
      shape.elements() != shape.last() || (shape.last() != 1 && shape.last() != channels)) {
    return std::nullopt;
  }
  ByteReader reader(*value.constant);
  const auto given = TensorView(value.type, reader.all()).as<float>();
  if (!std::ranges::all_of(given, [](float term) { return std::isfinite(term); }))
    return std::nullopt;
  return given.size() == 1 ? std::vector(channels, given[0])
                           : std::vector(given.begin(), given.end());
}

SharedBytes scaled_weights(const SharedBytes& source, const std::vector<float>& factors,
                           bool has_channels_last) {
  const std::size_t run =
      has_channels_last ? factors.size() : source.size() / sizeof(float) / factors.size();
  const auto scale = [=](std::size_t offset, std::span<std::byte> into) {
    ByteReader(source).copy(offset, into);
    auto* row = reinterpret_cast<float*>(into.data());
    const std::size_t size = run * sizeof(float);
    for (std::size_t index = offset / size; index < (offset + into.size()) / size;
         ++index, row += run) {
      const float whole = has_channels_last ? 1 : factors[index];
      for (std::size_t i = 0; i < run; ++i) row[i] *= has_channels_last ? factors[i] : whole;
    }
  };
  const std::string recipe =
      fmt::format("scaled {} {}", has_channels_last, digest_of(std::as_bytes(std::span(factors))));
  return derive_bytes({recipe, {source}, source.size(), run * sizeof(float)}, scale);
}

bool fold_operand(Rewriter& rewriter, const Node& node, ops::BinaryKind kind, std::size_t side) {
  using enum ops::BinaryKind;
  Graph& graph = rewriter.graph();
  const ValueId result = node.inputs[side];
  const TensorType out = rewriter.type(node.outputs[0]);
  if (graph.producer(result) == kNoNode || graph.sole_user(result) == kNoNode ||
      graph.type(result) != out || (side == 1 && (kind == kSub || kind == kDiv))) {
    return false;
  }
  Node layer = graph.node(graph.producer(result));
  const std::optional<std::size_t> bias = bias_input_of(rewriter, layer);
  const bool scales = kind == kMul || kind == kDiv;
  if (!bias || (scales && graph.type(layer.inputs[1]).dtype != DType::kFloat32)) return false;
  const std::int64_t channels = out.shape.last();
  std::optional<std::vector<float>> terms =
      channel_terms(rewriter, node.inputs[1 - side], channels);
  layer.inputs.resize(*bias + 1, kOmitted);
  std::optional<std::vector<float>> biases = std::vector<float>(channels);
  if (layer.inputs[*bias] != kOmitted)
    biases = channel_terms(rewriter, layer.inputs[*bias], channels);
  if (!terms || !biases) return false;

  for (std::int64_t channel = 0; channel < channels; ++channel) {
    float& term = (*terms)[channel];
    if (kind == kSub || kind == kDiv) term = kind == kSub ? -term : 1 / term;
    if (!std::isfinite(term)) return false;
    (*biases)[channel] = scales ? (*biases)[channel] * term : (*biases)[channel] + term;
  }
  if (scales) {
    const Value& given = graph.value(layer.inputs[1]);
    const bool is_depthwise = layer.op.is<ops::DepthwiseConv2D>();
    layer.inputs[1] = graph.add_value(
        {given.type, given.name, scaled_weights(*given.constant, *terms, is_depthwise)});
  }
  layer.inputs[*bias] = graph.add_constant<float>({DType::kFloat32, {channels}}, *biases);
  layer.op = with_clamp(layer.op, *clamp_of(node.op));
  rewriter.emit_for(layer, out);
  return true;
}

}  // namespace

bool fold_into_layer(Rewriter& rewriter, const Node& node) {
  using enum ops::BinaryKind;
  const auto* op = node.op.as<ops::Binary>();
  if (op == nullptr || rewriter.is_pinned(node) ||
      rewriter.graph().type(node.outputs[0]).dtype != DType::kFloat32 ||
      (op->kind != kAdd && op->kind != kSub && op->kind != kMul && op->kind != kDiv)) {
    return false;
  }
  return fold_operand(rewriter, node, op->kind, 0) || fold_operand(rewriter, node, op->kind, 1);
}

}  // namespace neurun::core
