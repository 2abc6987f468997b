#include <algorithm>

#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/pad.h"
#include "passes/clamps.h"
#include "passes/passes.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// A Pad that puts real zeros round the rows and columns of an image, and nowhere else.
struct ZeroBorder {
  ValueId image;
  std::int64_t top, bottom, left, right;
};

bool pads_with_zero(const Graph& graph, const Node& pad) {
  if (pad.inputs.size() < 3 || pad.inputs[2] == kOmitted) return true;
  const Value& fill = graph.value(pad.inputs[2]);
  const TensorType stored = graph.type(pad.outputs[0]).with_shape({});
  return fill.constant && fill.type.dtype == stored.dtype &&
         read_reals(TensorView(stored, fill.constant->data()))[0] == 0;
}

std::optional<ZeroBorder> zero_border_of(const Graph& graph, ValueId padded) {
  if (graph.producer(padded) == kNoNode) return std::nullopt;
  const Node& node = graph.node(graph.producer(padded));
  const auto* pad = node.op.as<ops::Pad>();
  if (pad == nullptr || pad->mode != ops::PadMode::kConstant) return std::nullopt;
  const TensorType& image = graph.type(node.inputs[0]);
  if (!graph.value(node.inputs[1]).constant || !image.same_encoding(graph.type(padded)) ||
      image.shape.elements() == 0 || !pads_with_zero(graph, node)) {
    return std::nullopt;
  }
  const std::vector<std::int64_t> amounts = read_integers(graph.value(node.inputs[1]).view());
  const auto is_modest = [](std::int64_t amount) { return amount >= 0 && amount < (1 << 16); };
  if (!std::all_of(amounts.begin(), amounts.end(), is_modest) ||
      amounts[0] + amounts[1] + amounts[6] + amounts[7] != 0) {
    return std::nullopt;
  }
  return ZeroBorder{node.inputs[0], amounts[2], amounts[3], amounts[4], amounts[5]};
}

/// Nothing if the padding would grow past the window, so that some position saw only padding.
std::optional<ops::WindowAxis> widened(ops::WindowAxis axis, std::int64_t padded, std::int64_t taps,
                                       std::int64_t before, std::int64_t after) {
  const ops::Sweep sweep = axis.sweep(padded, taps);
  const std::int64_t reach = std::min<std::int64_t>((taps - 1) * sweep.dilation, INT32_MAX);
  if (std::max(sweep.before + before, sweep.after + after) > reach) return std::nullopt;
  axis.padding = ops::Padding::kExplicit;
  axis.before = static_cast<std::int32_t>(sweep.before + before);
  axis.after = static_cast<std::int32_t>(sweep.after + after);
  return axis;
}

template <class Windowed>
void absorb_border(Graph& graph, NodeId id, Windowed op, const ZeroBorder& border,
                   std::int64_t height, std::int64_t width) {
  Node node = graph.node(id);
  const Shape& padded = graph.type(node.inputs[0]).shape;
  const auto y = widened(op.window.y, padded[1], height, border.top, border.bottom);
  const auto x = widened(op.window.x, padded[2], width, border.left, border.right);
  if (!y || !x) return;
  op.window = {*y, *x};
  node.op = op;
  node.inputs[0] = border.image;
  graph.replace_node(id, std::move(node));
}

bool is_never_negative(const Graph& graph, ValueId id) {
  if (graph.producer(id) == kNoNode) return false;
  const std::optional<Clamp> clamp = clamp_of(graph.node(graph.producer(id)).op);
  return clamp && clamp->min >= 0;
}

template <class Convolution>
void fold_into_convolution(Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  const auto* convolution = node.op.as<Convolution>();
  if (convolution == nullptr) return;
  if (const auto border = zero_border_of(graph, node.inputs[0])) {
    const Shape& weights = graph.type(node.inputs[1]).shape;
    absorb_border(graph, id, *convolution, *border, weights[1], weights[2]);
  }
}

/// A pool's own padding takes no part, where padded zeros do. They agree only for a maximum of
/// values that are not negative.
void fold_into_pool(Graph& graph, NodeId id) {
  const auto* pool = graph.node(id).op.as<ops::Pool2D>();
  if (pool == nullptr || pool->kind != ops::PoolKind::kMax || pool->window.y.dilation != 1 ||
      pool->window.x.dilation != 1) {
    return;
  }
  const auto border = zero_border_of(graph, graph.node(id).inputs[0]);
  if (border && is_never_negative(graph, border->image)) {
    absorb_border(graph, id, *pool, *border, pool->height, pool->width);
  }
}

}  // namespace

void fold_padding(Graph& graph) {
  for (const NodeId id : graph.node_ids()) {
    fold_into_convolution<ops::Conv2D>(graph, id);
    fold_into_convolution<ops::DepthwiseConv2D>(graph, id);
    fold_into_pool(graph, id);
  }
}

}  // namespace neurun::core
