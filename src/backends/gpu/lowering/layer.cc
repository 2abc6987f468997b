#include "backends/gpu/lowering/layer.h"

#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core::gpu {
namespace {

Shape stack_of(const Shape& matrices) {
  return Shape(std::span(matrices.begin(), matrices.end() - 2));
}

Layer::Operand operand_of(const Shape& shape, const Shape& output, bool has_depth_last) {
  const Index area = shape.product(shape.rank() - 2, shape.rank());
  const Strides starts = Strides::broadcasting(stack_of(shape), stack_of(output), area);
  return {starts, has_depth_last ? shape.last() : 1, has_depth_last ? 1 : shape.last()};
}

}  // namespace

Layer::Layer(const Graph& graph, const Node& of_node) : WeightedLayer(graph, of_node) {
  const auto [y, x] = sweeps();
  window = {y, x};
  if (node.op.is<ops::DepthwiseConv2D>()) {
    kind = Kind::kDepthwise;
  } else if (node.op.is<ops::TransposeConv2D>()) {
    kind = Kind::kTransposed;
  } else if (const auto* product = node.op.as<ops::BatchMatMul>()) {
    kind = Kind::kMatrices;
    left = operand_of(in.shape, out.shape, !product->transpose_a);
    right = operand_of(weights.type.shape, out.shape, product->transpose_b);
  }
}

std::string Layer::name() const {
  if (kind == Kind::kMatrices) return "matmul";
  if (node.op.is<ops::FullyConnected>()) return "dense";
  constexpr std::array kNames{"conv", "depthwise", "transposed conv"};
  return fmt::format("{} {}x{}", kNames.at(static_cast<std::size_t>(kind)), window.y.taps,
                     window.x.taps);
}

bool is_layer(const Op& op) {
  return is_weighted(op) || op.is<ops::TransposeConv2D>() || op.is<ops::BatchMatMul>();
}

Refusal layer_refusal(const Graph& graph, const Node& node) {
  const Layer layer(graph, node);
  const TensorType& weights = layer.weights.type;
  const bool are_floats = is_float(layer.in.dtype) && is_float(weights.dtype);
  if (!are_floats && !(is_quantized_8(layer.in) && is_quantized_8(layer.out))) {
    return fmt::format("it has no kernel from {} to {} with {} weights", layer.in.dtype,
                       layer.out.dtype, weights.dtype);
  }
  if (!layer.has_one_zero_point()) return "its weights have several zero points";
  return layer.window.is_moderate() ? Refusal() : "its window is too large";
}

LayerEnds::LayerEnds(const Lowering& lowering, const Layer& layer) : layer_(layer) {
  if (layer.bias_id != kOmitted) bias_ = lowering.precise(layer.bias_id);
  if (!layer.is_quantized()) return;
  std::vector<float> factors;
  factors.reserve(layer.channels);
  for (Index channel = 0; channel < layer.channels; ++channel) {
    factors.push_back(layer.rescale(channel));
  }
  factors_ = lowering.table(factors, kF32);
}

void LayerEnds::add_to(Source& source, Index width, std::string_view prefix) const {
  source.define("SUM", factors_ ? "int" : "float");
  source.define("ADD_PRODUCT", factors_ ? "add_product_int" : "add_product_float");
  source.line("DEVICE void {}_start(PARAMETERS, uint channel, SUM* sums) {{", prefix);
  if (bias_) {
    source.load(*bias_, width, "sums", "channel");
  } else {
    source.line("  EACH(j, {}) sums[j] = 0;", width);
  }
  source.line(
      "}}\nDEVICE void {}_settle(PARAMETERS, uint channel, const SUM* sums, SUM* results) {{",
      prefix);
  if (factors_) {
    source.line("  float factors[{}];", width);
    source.load(*factors_, width, "factors", "channel");
  }
  source.line("  EACH(j, {}) results[j] = {};\n}}", width,
              factors_ ? requantized("(float)sums[j] * factors[j]", layer_.out, layer_.clamp)
                       : clamped("sums[j]", layer_.clamp));
}

}  // namespace neurun::core::gpu
