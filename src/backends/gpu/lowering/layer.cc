#include "backends/gpu/lowering/layer.h"

#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core::gpu {
namespace {

constexpr ops::Sweep pointwise_over(Index extent) { return {extent, extent, 1, 1, 1, 0, 0}; }

Shape stack_of(const Shape& matrices) {
  return Shape(std::span(matrices.begin(), matrices.end() - 2));
}

Layer::Operand operand_of(const Shape& shape, const Shape& output, bool has_depth_last) {
  const Index area = shape.product(shape.rank() - 2, shape.rank());
  const Strides starts = Strides::broadcasting(stack_of(shape), stack_of(output), area);
  return {starts, has_depth_last ? shape.last() : 1, has_depth_last ? 1 : shape.last()};
}

}  // namespace

Layer::Layer(const Graph& graph, const Node& of_node)
    : node(of_node),
      in(graph.type(node.inputs[0])),
      out(graph.type(node.outputs[0])),
      weights(graph.value(node.inputs[1])),
      channels(out.shape.last()),
      bias(input_or_omitted(node, 2)),
      depth(weights.type.shape.last()) {
  const Shape& taps = weights.type.shape;
  const auto slide = [&](const auto& op) {
    window = {op.window.y.sweep(in.shape[1], taps[1]), op.window.x.sweep(in.shape[2], taps[2])};
    clamp = op.clamp;
  };
  window = {pointwise_over(out.shape.elements() / channels), pointwise_over(1)};
  if (const auto* conv = node.op.as<ops::Conv2D>()) {
    slide(*conv);
    groups = in.shape[3] / depth;
  } else if (const auto* depthwise = node.op.as<ops::DepthwiseConv2D>()) {
    slide(*depthwise);
    kind = Kind::kDepthwise;
    depth = 1;
    groups = in.shape[3];
  } else if (const auto* transposed = node.op.as<ops::TransposeConv2D>()) {
    kind = Kind::kTransposed;
    bias = input_or_omitted(node, 3);
    clamp = transposed->clamp;
    window = {transposed->window.y.transposed_sweep(in.shape[1], taps[1], out.shape[1]),
              transposed->window.x.transposed_sweep(in.shape[2], taps[2], out.shape[2])};
  } else if (const auto* product = node.op.as<ops::BatchMatMul>()) {
    kind = Kind::kMatrices;
    depth = in.shape[in.shape.rank() - (product->transpose_a ? 2 : 1)];
    left = operand_of(in.shape, out.shape, !product->transpose_a);
    right = operand_of(taps, out.shape, product->transpose_b);
  } else {
    clamp = node.op.as<ops::FullyConnected>()->clamp;
  }
  has_constant_operands = weights.constant && (bias == kOmitted || graph.value(bias).constant);
}

std::string Layer::name() const {
  if (kind == Kind::kMatrices) return "matmul";
  if (node.op.is<ops::FullyConnected>()) return "dense";
  constexpr std::array kNames{"conv", "depthwise", "transposed conv"};
  return fmt::format("{} {}x{}", kNames.at(static_cast<std::size_t>(kind)), window.y.taps,
                     window.x.taps);
}

bool is_layer(const Op& op) {
  return op.is<ops::Conv2D>() || op.is<ops::DepthwiseConv2D>() || op.is<ops::FullyConnected>() ||
         op.is<ops::TransposeConv2D>() || op.is<ops::BatchMatMul>();
}

Refusal layer_refusal(const Graph& graph, const Node& node) {
  const Layer layer(graph, node);
  const TensorType& weights = layer.weights.type;
  const bool are_floats = is_float(layer.in.dtype) && is_float(weights.dtype);
  if (!are_floats && !(is_quantized_8(layer.in) && is_quantized_8(layer.out))) {
    return fmt::format("it has no kernel from {} to {} with {} weights", layer.in.dtype,
                       layer.out.dtype, weights.dtype);
  }
  for (Index channel = 1; weights.quant.per_axis && channel < layer.channels; ++channel) {
    if (weights.quant.zero_point_at(channel) != weights.quant.zero_point_at(0)) {
      return "its weights have several zero points";
    }
  }
  return layer.window.is_moderate() ? Refusal() : "its window is too large";
}

LayerEnds::LayerEnds(const Lowering& lowering, const Layer& layer) : layer_(layer) {
  if (layer.bias != kOmitted) bias_ = lowering.precise(layer.bias);
  if (!layer.is_quantized()) return;
  std::vector<float> factors;
  factors.reserve(layer.channels);
  for (Index channel = 0; channel < layer.channels; ++channel) {
    factors.push_back(
        rescale_factor(double{layer.in.quant.scale} * layer.weights.type.quant.scale_at(channel),
                       layer.out.quant.scale));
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
