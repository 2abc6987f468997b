#include "backends/gpu/lowering/layer.h"

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/packing.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core::gpu {
namespace {

Layer::Operand operand_of(const OpenShape& shape, const OpenShape& output, bool has_depth_last) {
  const Size area = shape.product(shape.rank() - 2, shape.rank());
  const Strides starts = Strides::broadcasting(shape.without_last(2), output.without_last(2), area);
  return {starts, has_depth_last ? shape.last() : 1, has_depth_last ? 1 : shape.last()};
}

Layer::Arithmetic arithmetic_of(const WeightedLayer& layer) {
  using enum Layer::Arithmetic;
  if (layer.keeps_sums()) return kSums;
  if (layer.in.is_quantized()) return kRequantized;
  return layer.is_wide() && layer.hybrid != ops::InputQuantization::kNone ? kHybrid : kFloat;
}

}  // namespace

Layer::Layer(const Graph& graph, const Node& of_node, OpenAxes open)
    : WeightedLayer(graph, of_node),
      arithmetic(arithmetic_of(*this)),
      columns(channels),
      products_per_tap(tap_depth) {
  const auto [y, x] = sweeps();
  window = {y, x};
  const OpenShape input = open_shape(graph, open, node.inputs[0]);
  const OpenShape output = open_shape(graph, open, node.outputs[0]);
  rows = output.product(0, output.rank() - 1);
  if (const auto* product = node.op.as<ops::BatchMatMul>()) {
    kind = Kind::kMatrices;
    left = operand_of(input, output, !product->transpose_a);
    right = operand_of(open_shape(graph, open, node.inputs[1]), output, product->transpose_b);
    window.is_open_in_y = rows.is_open;
    rows = output[output.rank() - 2];
    columns = output.last();
    products_per_tap = input[input.rank() - (product->transpose_a ? 2 : 1)];
  } else if (node.op.is<ops::FullyConnected>()) {
    window.is_open_in_y = rows.is_open;
  } else {
    if (node.op.is<ops::DepthwiseConv2D>()) kind = Kind::kDepthwise;
    if (node.op.is<ops::TransposeConv2D>()) kind = Kind::kTransposed;
    window.open_like(input, output);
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
  const bool are_bytes = is_quantized_8(layer.in) && is_quantized_8(layer.out);
  const bool is_dynamic =
      layer.keeps_sums() || (layer.in.dtype == DType::kFloat32 && layer.is_wide());
  if (!are_floats && !are_bytes && !(is_dynamic && layer.can_be_packed())) {
    return fmt::format("it has no kernel from {} to {} with {} weights", layer.in.dtype,
                       layer.out.dtype, weights.dtype);
  }
  if (layer.must_be_packed() && !layer.can_be_packed())
    return "its weights have several zero points";
  if (layer.out.dtype == DType::kInt32 && !layer.clamp.is_none()) return "it cannot clamp its sums";
  return layer.window.is_moderate() ? Refusal() : "its window is too large";
}

LayerEnds::LayerEnds(const Lowering& lowering, const Layer& layer, bool is_packed)
    : lowering_(lowering), layer_(layer) {
  using enum Layer::Arithmetic;
  if (is_packed && layer.arithmetic == kRequantized) {
    bias_ = compensated_bias(lowering, layer);
  } else if (layer.bias_id != kOmitted) {
    bias_ = lowering.precise(layer.bias_id);
  }
  if (!layer.multiplies_bytes() || layer.scales_id != kOmitted) return;
  const auto upload = [&] {
    const float input_scale = layer.arithmetic == kSums ? layer.in.quant.scale : 1;
    std::vector<float> factors(layer.channels);
    for (Index channel = 0; channel < layer.channels; ++channel) {
      factors[channel] = layer.arithmetic == kRequantized
                             ? layer.rescale(channel)
                             : input_scale * layer.weights.type.quant.scale_at(channel);
    }
    return lowering.upload(factors);
  };
  factors_ = layer.kind == Layer::Kind::kMatrices
                 ? Tensor{{Argument::Kind::kConstant, 0, upload()}, kF32}
                 : lowering.table(layer.node, 0, kF32, upload);
}

void LayerEnds::add_to(Source& source, Index width, std::string_view prefix) const {
  using enum Layer::Arithmetic;
  const bool are_bytes = layer_.multiplies_bytes();
  source.define("SUM", are_bytes ? "int" : "float");
  source.define("ADD_PRODUCT", are_bytes ? "add_product_int" : "add_product_float");
  if (const Node* scales =
          layer_.scales_id != kOmitted ? lowering_.maker_of(layer_.scales_id) : nullptr) {
    add_formula(source, lowering_, *scales, 1, "read_scale");
  } else if (layer_.scales_id != kOmitted) {
    source.add_reader("read_scale", lowering_.precise(layer_.scales_id), 1);
  }
  source.line("DEVICE void {}_start(PARAMETERS, uint channel, SUM* sums) {{", prefix);
  if (bias_ && (bias_->element == kI32) == are_bytes) {
    source.load(*bias_, width, "sums", "channel");
  } else {
    source.line("  EACH(j, {}) sums[j] = 0;", width);
  }
  source.line(
      "}}\nDEVICE void {}_settle(PARAMETERS, uint row, uint channel, const SUM* sums, {}* results) "
      "{{\n"
      "  float factors[{}];",
      prefix, element_of(layer_.out.dtype)->computed, width);
  if (factors_) source.load(*factors_, width, "factors", "channel");
  std::string result;
  if (layer_.arithmetic == kRequantized) {
    result = requantized("(float)sums[j] * factors[j]", layer_.out, layer_.clamp);
  } else {
    result = are_bytes ? add_scaling(source, width) : clamped("sums[j]", layer_.clamp);
  }
  source.line("  EACH(j, {}) results[j] = {};\n}}", width, result);
}

std::string LayerEnds::add_scaling(Source& source, Index width) const {
  source.line("  int totals[{0}];\n  float biases[{0}] = {{0}};", width);
  source.load(column_sums(lowering_, layer_), width, "totals", "channel");
  std::string sum = "add_product_int(sums[j], -ZERO_OF_ROW(row), totals[j])";
  if (layer_.out.dtype == DType::kInt32) return sum;
  if (bias_ && bias_->element != kI32) source.load(*bias_, width, "biases", "channel");
  if (layer_.scales_id != kOmitted) {
    source.line("  EACH(j, {}) read_scale(ARGUMENTS, (channel + j) % {}u, factors + j);", width,
                lowering_.type(layer_.scales_id).shape.elements());
  } else if (layer_.arithmetic == Layer::Arithmetic::kHybrid) {
    source.line("  EACH(j, {}) factors[j] *= SCALE_OF_ROW(row);", width);
  }
  return clamped("(float)" + sum + " * factors[j] + biases[j]", layer_.clamp);
}

}  // namespace neurun::core::gpu
