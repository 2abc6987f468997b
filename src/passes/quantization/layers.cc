// Products of 8-bit numbers, with the arithmetic that follows their sums.
#include <algorithm>
#include <cmath>

#include "base/lazy_storage.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/rearrange.h"
#include "passes/fusions/clamps.h"
#include "passes/quantization/editor.h"
#include "tensor/values.h"

namespace neurun::core::quantization {
namespace {

constexpr double kLargestProduct = 255 * 255;
/// Kernels sum, and round, in int32.
constexpr double kLargestSum = 0x1p31 - 0x1p13;

ValueId input_of(const Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kOmitted;
}

std::vector<ValueId> with_input(std::vector<ValueId> inputs, std::size_t index, ValueId value) {
  inputs.resize(std::max(inputs.size(), index + 1), kOmitted);
  inputs[index] = value;
  return inputs;
}

bool takes_scales(const Op& op) { return op.is<ops::Conv2D>() || op.is<ops::FullyConnected>(); }

/// The 8-bit operands of a float layer.
struct Operands {
  /// Nothing unless the weights are constant, with any list of scales along `channel_axis`.
  static std::optional<Operands> of(const Editor& editor, const Node& layer, int channel_axis) {
    const Operands both{editor.steps_of(layer.inputs[0]), editor.steps_of(layer.inputs[1])};
    if (both.input == kOmitted || both.weights == kOmitted || !editor.is_constant(both.weights) ||
        editor.type(both.input).quant.per_axis) {
      return std::nullopt;
    }
    const TensorType weights = editor.type(both.weights);
    if (channel_axis >= weights.shape.rank() || weights.shape.elements() == 0 ||
        (weights.quant.per_axis && weights.quant.per_axis->axis != channel_axis)) {
      return std::nullopt;
    }
    const std::int64_t depth = weights.shape.elements() / weights.shape[channel_axis];
    if (kLargestProduct * static_cast<double>(depth) > kLargestSum) return std::nullopt;
    return both;
  }

  ValueId input;
  ValueId weights;
};

ValueId multiply_matrices(Editor& editor, const Node& node, const ops::BatchMatMul& op) {
  const ValueId left = editor.steps_of(node.inputs[0]);
  const ValueId right = editor.steps_of(node.inputs[1]);
  if (left == kOmitted || right == kOmitted) return kOmitted;
  const TensorType out = editor.type(node.outputs[0]);
  TensorType weights = editor.type(right);
  if (!editor.is_constant(right) || weights.shape.rank() != 2 || op.transpose_a) {
    if (editor.type(left).quant.per_axis || weights.quant.per_axis) return kOmitted;
    return editor.emit_twin(node, op, {left, right}, out)[0];
  }
  if (!Operands::of(editor, node, op.transpose_b ? 0 : 1)) return kOmitted;
  ValueId columns = right;
  if (!op.transpose_b) {
    std::swap(weights.shape[0], weights.shape[1]);
    if (const auto each = weights.quant.per_axis) {
      weights.quant.per_axis = std::make_shared<const Quantization::PerAxis>(
          Quantization::PerAxis{0, each->scales, each->zero_points});
    }
    const ValueId order = editor.graph().add_integers(std::vector<std::int64_t>{1, 0});
    columns = editor.emit(ops::Transpose{}, {right, order}, weights);
  }
  return editor.emit_twin(node, ops::FullyConnected{.keep_dims = true}, {left, columns}, out)[0];
}

/// The layer that gives a value, if it keeps its sums and what follows may move into it.
std::optional<Node> open_layer(const Editor& editor, ValueId id) {
  const Graph& graph = editor.graph();
  if (graph.producer(id) == kNoNode) return std::nullopt;
  const Node& layer = graph.node(graph.producer(id));
  if (!takes_scales(layer.op) || !has_operands(layer) ||
      !ops::keeps_sums(graph.type(layer.inputs[0]), graph.type(id)) ||
      !clamp_of(layer.op)->is_none() || !editor.is_constant(layer.inputs[1]) ||
      !editor.is_read_once(id)) {
    return std::nullopt;
  }
  return layer;
}

/// Whether its result is its sums, in either type.
bool is_unscaled(const Graph& graph, const Node& layer) {
  const Quantization& weights = graph.type(layer.inputs[1]).quant;
  const ValueId bias = input_of(layer, ops::kBiasInput);
  const auto is_one = [](float scale) { return scale == 1; };
  return is_one(graph.type(layer.inputs[0]).quant.scale) &&
         (weights.per_axis ? std::ranges::all_of(weights.per_axis->scales, is_one)
                           : is_one(weights.scale)) &&
         input_of(layer, ops::kScalesInput) == kOmitted &&
         (bias == kOmitted || graph.type(bias).dtype == DType::kInt32);
}

/// The input of the layer that an operand of a sum or a product can become.
std::optional<std::size_t> place_for(const Editor& editor, const Node& layer, ops::BinaryKind kind,
                                     ValueId operand) {
  const Graph& graph = editor.graph();
  const TensorType& out = graph.type(layer.outputs[0]);
  const TensorType& weights = graph.type(layer.inputs[1]);
  const Shape& shape = graph.type(operand).shape;
  // An operand that is computed later might follow from the shape of the layer's result.
  const NodeId source = graph.producer(operand);
  const bool is_apart =
      source == kNoNode || source < std::ranges::min(graph.users(layer.outputs[0]));
  if (!is_apart || !shape.is_concrete() || !out.shape.has_rank() ||
      shape.rank() > out.shape.rank() || weights.shape.rank() == 0 ||
      !graph.type(operand).same_encoding(out)) {
    return std::nullopt;
  }
  const bool is_by_channel =
      shape.elements() == weights.shape[0] && shape.last() == shape.elements();
  if (kind == ops::BinaryKind::kAdd) {
    const bool fits = is_by_channel && input_of(layer, ops::kBiasInput) == kOmitted &&
                      (out.dtype == DType::kInt32 || editor.is_constant(operand));
    return fits ? std::optional(ops::kBiasInput) : std::nullopt;
  }
  const bool fits = kind == ops::BinaryKind::kMul && out.dtype == DType::kFloat32 &&
                    is_unscaled(graph, layer) && (is_by_channel || shape.elements() == 1);
  return fits ? std::optional(ops::kScalesInput) : std::nullopt;
}

/// The most that a channel's products can add up to.
double reach_of_channel(const TensorType& type, std::int64_t channel,
                        std::span<const std::byte> weights) {
  const int flip = type.dtype == DType::kInt8 ? 0x80 : 0;
  const int zero = type.quant.zero_point_at(channel) + flip;
  std::int64_t sum = 0;
  for (const std::byte weight : weights) sum += std::abs((static_cast<int>(weight) ^ flip) - zero);
  return 255 * static_cast<double>(sum);
}

/// A float bias in steps of the products. Nothing if that would show in the results, or if a sum
/// could leave its range.
std::optional<std::vector<std::int32_t>> bias_in_steps(const Editor& editor, Operands operands,
                                                       int channel_axis, ValueId bias,
                                                       float output_scale) {
  const TensorType weights = editor.type(operands.weights);
  const double input_scale = editor.type(operands.input).quant.scale;
  const std::int64_t channels = weights.shape[channel_axis];
  std::vector<double> reals(channels);
  if (bias != kOmitted) {
    if (!editor.is_constant(bias) || editor.type(bias).dtype != DType::kFloat32)
      return std::nullopt;
    reals = read_reals(editor.graph().value(bias).view());
  }
  if (std::ssize(reals) != channels || channels == 0) return std::nullopt;
  const std::int64_t depth = weights.shape.elements() / channels;
  const double most_reach = kLargestProduct * static_cast<double>(depth);
  ByteReader reader(*editor.graph().value(operands.weights).constant);
  std::vector<std::int32_t> steps;
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const double step = input_scale * weights.quant.scale_at(channel);
    const double wanted = std::nearbyint(reals[channel] / step);
    double reach = most_reach;
    // Quantizers give a channel that training has emptied a bias at the very end of the range.
    if (std::abs(wanted) + reach > kLargestSum && channel_axis == 0) {
      reach = reach_of_channel(
          weights, channel, {reader.at(channel * depth, depth), static_cast<std::size_t>(depth)});
    }
    const double whole = std::copysign(std::min(std::abs(wanted), kLargestSum - reach), wanted);
    const bool fits =
        std::min(std::abs(whole) + most_reach, 0x1p31) * step / output_scale <= kLargestSum &&
        std::abs(whole * step - reals[channel]) <= 0.01 * output_scale;
    if (!fits) return std::nullopt;
    steps.push_back(static_cast<std::int32_t>(whole));
  }
  return steps;
}

/// Backends tune these layers only with one zero point, and depthwise ones with few taps.
bool is_tuned(const Node& layer, const TensorType& weights) {
  constexpr std::int64_t kMostTaps = 128;
  const auto& each = weights.quant.per_axis;
  return (!each || std::ranges::count(each->zero_points, each->zero_points[0]) ==
                       std::ssize(each->zero_points)) &&
         (!layer.op.is<ops::DepthwiseConv2D>() || weights.shape.product(0, 3) <= kMostTaps);
}

}  // namespace

ValueId multiply_steps(Editor& editor, const Node& node) {
  if (const auto* matmul = node.op.as<ops::BatchMatMul>()) {
    return multiply_matrices(editor, node, *matmul);
  }
  if (!takes_scales(node.op)) return kOmitted;
  const std::optional<Operands> operands = Operands::of(editor, node, 0);
  const ValueId bias = input_of(node, ops::kBiasInput);
  if (!operands || (bias != kOmitted && !editor.is_constant(bias))) return kOmitted;
  return editor.emit_twin(node, node.op, {operands->input, operands->weights, bias},
                          editor.type(node.outputs[0]))[0];
}

ValueId absorb_into_layer(Editor& editor, const Node& node) {
  const TensorType out = editor.type(node.outputs[0]);
  if (node.op.is<ops::Cast>() && out.dtype == DType::kFloat32) {
    const std::optional<Node> layer = open_layer(editor, node.inputs[0]);
    if (!layer || !is_unscaled(editor.graph(), *layer)) return kOmitted;
    return editor.emit_twin(*layer, layer->op, layer->inputs, out)[0];
  }
  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr || !binary->clamp.is_none()) return kOmitted;
  for (std::size_t side = 0; side < 2; ++side) {
    const std::optional<Node> layer = open_layer(editor, node.inputs[side]);
    const ValueId operand = node.inputs[1 - side];
    if (const auto place =
            layer ? place_for(editor, *layer, binary->kind, operand) : std::nullopt) {
      return editor.emit_twin(*layer, layer->op, with_input(layer->inputs, *place, operand),
                              out)[0];
    }
  }
  return kOmitted;
}

ValueId quantize_layer(Editor& editor, const Node& layer, const TensorType& like) {
  const int channel_axis = layer.op.is<ops::DepthwiseConv2D>() ? 3 : 0;
  const std::size_t bias_input = layer.op.is<ops::TransposeConv2D>() ? 3 : ops::kBiasInput;
  std::optional<Operands> operands;
  if (layer.op.is<ops::BatchMatMul>()) {
    const TensorType left = editor.type(layer.inputs[0]);
    const float factor =
        left.quant.scale * editor.type(layer.inputs[1]).quant.scale / like.quant.scale;
    const bool fits = left.dtype == like.dtype && factor <= 1;
    return fits ? editor.emit_twin(layer, layer.op, layer.inputs, like)[0] : kOmitted;
  }
  if (layer.op.is<ops::DepthwiseConv2D>() || layer.op.is<ops::TransposeConv2D>()) {
    operands = Operands::of(editor, layer, channel_axis);
    if (operands && !is_tuned(layer, editor.type(operands->weights))) return kOmitted;
  } else if (open_layer(editor, layer.outputs[0]) && layer.inputs.size() <= ops::kZeroPointInput) {
    operands = {layer.inputs[0], layer.inputs[1]};
  }
  if (!operands || editor.type(operands->input).dtype != like.dtype) return kOmitted;
  const auto steps =
      bias_in_steps(editor, *operands, channel_axis, input_of(layer, bias_input), like.quant.scale);
  if (!steps) return kOmitted;
  const ValueId bias =
      editor.graph().add_constant<std::int32_t>({DType::kInt32, {std::ssize(*steps)}}, *steps);
  std::vector<ValueId> inputs = with_input(layer.inputs, bias_input, bias);
  inputs[0] = operands->input;
  inputs[1] = operands->weights;
  return editor.emit_twin(layer, layer.op, std::move(inputs), like)[0];
}

}  // namespace neurun::core::quantization
