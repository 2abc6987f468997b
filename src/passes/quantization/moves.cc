// The operations that only pick elements, and so work as well on steps as on real numbers.
#include <algorithm>

#include "ops/convert/convert.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resample.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/passes.h"
#include "passes/quantization/editor.h"
#include "tensor/values.h"

namespace neurun::core::quantization {
namespace {

bool is_max_pool(const Op& op) {
  const auto* pool = op.as<ops::Pool2D>();
  return pool != nullptr && pool->kind == ops::PoolKind::kMax && pool->clamp.is_none();
}

bool rearranges(const Op& op) {
  return op.keeps_bytes() || op.is<ops::Transpose>() || op.is<ops::Reverse>() ||
         op.is<ops::DepthToSpace>() || op.is<ops::SpaceToDepth>();
}

bool picks_elements(const Op& op) {
  if (const auto* resample = op.as<ops::Resample>()) {
    return resample->interpolation == ops::Interpolation::kNearest &&
           resample->spacing.coordinates != ops::Coordinates::kCrop;
  }
  return rearranges(op) || is_max_pool(op) || op.is<ops::Slice>() || op.is<ops::StridedSlice>() ||
         op.is<ops::Split>() || op.is<ops::Gather>();
}

bool pads_with_zeros(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Pad>()) return false;
  if (node.inputs.size() < 3 || node.inputs[2] == kOmitted) return true;
  const Value& fill = graph.value(node.inputs[2]);
  return fill.constant && read_reals(fill.view()) == std::vector<double>{0};
}

/// Where a Transpose or a change of shape takes an axis. Nothing if it does not stay whole.
std::optional<int> place_of_axis(const Graph& graph, const Node& node, const Shape& from,
                                 int axis) {
  const Shape& to = graph.type(node.outputs[0]).shape;
  if (!from.is_concrete() || !to.is_concrete()) return std::nullopt;
  std::vector<std::int64_t> order;
  if (node.op.is<ops::Transpose>() && node.inputs.size() == 2 && node.inputs[1] != kOmitted &&
      graph.value(node.inputs[1]).constant) {
    order = read_integers(graph.value(node.inputs[1]).view());
  }
  for (int place = 0; place < to.rank(); ++place) {
    const bool holds_it = node.op.keeps_bytes() ? to.product(0, place) == from.product(0, axis)
                                                : place < std::ssize(order) && order[place] == axis;
    if (holds_it && to[place] == from[axis]) return place;
  }
  return std::nullopt;
}

}  // namespace

bool sink_conversion(Editor& editor, NodeId id) {
  const Graph& graph = editor.graph();
  const bool pads = pads_with_zeros(graph, graph.node(id));
  if (!pads && !picks_elements(graph.node(id).op)) return false;
  const Node node = graph.node(id);
  const std::optional<Node> conversion = editor.maker(node.inputs[0]);
  if (!conversion ||
      (!dequantizes_bytes(graph, *conversion) && (pads || !relabels(graph, *conversion)))) {
    return false;
  }
  const ValueId steps = conversion->inputs[0];
  TensorType like = editor.type(steps);
  const TensorType converted = editor.type(node.inputs[0]);
  const auto keeps_encoding = [&](ValueId out) { return graph.type(out).same_encoding(converted); };
  if (!like.is_quantized() || converted.quant.per_axis ||
      !std::ranges::all_of(node.outputs, keeps_encoding)) {
    return false;
  }
  if (const auto each = like.quant.per_axis) {
    const std::optional<int> place = place_of_axis(graph, node, like.shape, each->axis);
    if (!place) return false;
    like.quant.per_axis = std::make_shared<const Quantization::PerAxis>(
        Quantization::PerAxis{*place, each->scales, each->zero_points});
  }
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = steps;
  if (pads) inputs.resize(2);
  editor.redefine(id, conversion->op, editor.emit_twin(node, node.op, std::move(inputs), like));
  return true;
}

bool comes_from_steps(const Editor& editor, ValueId id) {
  constexpr int kMostPicks = 16;
  for (int picks = 0; picks < kMostPicks && editor.steps_of(id) == kOmitted; ++picks) {
    const std::optional<Node> node = editor.maker(id);
    if (!node || (!picks_elements(node->op) && !node->op.is<ops::Pad>())) return false;
    id = node->inputs[0];
  }
  return true;
}

ValueId merge_relabellings(Editor& editor, const Node& node) {
  const Graph& graph = editor.graph();
  if (!relabels(graph, node)) return kOmitted;
  const std::optional<Node> before = editor.maker(node.inputs[0]);
  if (!before || !relabels(graph, *before)) return kOmitted;
  const ValueId source = before->inputs[0];
  const TensorType wanted = editor.type(node.outputs[0]);
  return graph.type(source).same_encoding(wanted) ? source : editor.emit(node.op, {source}, wanted);
}

std::size_t count_inputs_to_quantize(const Node& node) {
  if (node.op.is<ops::Concat>()) return node.inputs.size();
  return rearranges(node.op) || is_max_pool(node.op) ? 1 : 0;
}

}  // namespace neurun::core::quantization
