#include <algorithm>

#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/pad.h"
#include "passes/fusions/clamps.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// A Pad that puts real zeros round the rows and columns of an image, and nowhere else.
struct ZeroBorder {
  ValueId image;
  std::int64_t top, bottom, left, right;
};

bool pads_with_zero(Rewriter& rewriter, const Node& pad) {
  if (pad.inputs.size() < 3 || pad.inputs[2] == kOmitted) return true;
  const std::optional<TensorView> fill = rewriter.fixed(pad.inputs[2]);
  const TensorType stored = rewriter.type(pad.outputs[0]).with_shape({});
  return fill && fill->dtype() == stored.dtype &&
         read_reals(TensorView(stored, fill->data()))[0] == 0;
}

std::optional<ZeroBorder> zero_border_of(Rewriter& rewriter, ValueId padded) {
  const Graph& graph = rewriter.graph();
  if (graph.producer(padded) == kNoNode) return std::nullopt;
  const Node& node = graph.node(graph.producer(padded));
  const auto* pad = node.op.as<ops::Pad>();
  if (pad == nullptr || pad->mode != ops::PadMode::kConstant) return std::nullopt;
  const TensorType& image = graph.type(node.inputs[0]);
  if (!graph.value(node.inputs[1]).constant || !image.same_encoding(graph.type(padded)) ||
      image.shape.elements() == 0 || !pads_with_zero(rewriter, node)) {
    return std::nullopt;
  }
  const std::vector<std::int64_t> amounts = read_integers(*rewriter.fixed(node.inputs[1]));
  const auto is_modest = [](std::int64_t amount) { return amount >= 0 && amount < (1 << 16); };
  if (!std::all_of(amounts.begin(), amounts.end(), is_modest) ||
      amounts[0] + amounts[1] + amounts[6] + amounts[7] != 0) {
    return std::nullopt;
  }
  return ZeroBorder{node.inputs[0], amounts[2], amounts[3], amounts[4], amounts[5]};
}

/// Nothing if the padding would grow past the window, so that some position saw only padding.
std::optional<ops::WindowAxis> widened(ops::WindowAxis axis, std::int64_t taps, std::int64_t before,
                                       std::int64_t after) {
  const std::int64_t reach = std::min<std::int64_t>((taps - 1) * axis.dilation, INT32_MAX);
  if (std::max(before, after) > reach || axis.rounds_up) return std::nullopt;
  axis.padding = ops::Padding::kExplicit;
  axis.before = static_cast<std::int32_t>(before);
  axis.after = static_cast<std::int32_t>(after);
  return axis;
}

template <class Windowed>
void absorb_border(Rewriter& rewriter, NodeId id, Windowed op, const ZeroBorder& border,
                   std::int64_t height, std::int64_t width) {
  Node node = rewriter.graph().node(id);
  const ops::Window2D window = op.window;
  Integers own{window.y.before, window.y.after, window.x.before, window.x.after};
  if (window.y.padding != ops::Padding::kExplicit || window.x.padding != ops::Padding::kExplicit) {
    own = rewriter.assume({node.inputs[0]}, [=](auto of) {
      const ops::Sweep y = window.y.sweep(of[0][1], height);
      const ops::Sweep x = window.x.sweep(of[0][2], width);
      return Integers{y.before, y.after, x.before, x.after};
    });
  }
  const auto y = widened(window.y, height, own[0] + border.top, own[1] + border.bottom);
  const auto x = widened(window.x, width, own[2] + border.left, own[3] + border.right);
  if (!y || !x) return;
  op.window = {*y, *x};
  node.op = op;
  node.inputs[0] = border.image;
  rewriter.graph().replace_node(id, std::move(node));
}

bool is_never_negative(const Graph& graph, ValueId id) {
  if (graph.producer(id) == kNoNode) return false;
  const std::optional<Clamp> clamp = clamp_of(graph.node(graph.producer(id)).op);
  return clamp && clamp->min >= 0;
}

template <class Convolution>
void fold_into_convolution(Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.graph();
  const Node& node = graph.node(id);
  const auto* convolution = node.op.as<Convolution>();
  if (convolution == nullptr || !rewriter.is_weight(node.inputs[1])) return;
  const bool pads_with_its_zero_point =
      node.inputs.size() > ops::kZeroPointInput && node.inputs[ops::kZeroPointInput] != kOmitted;
  if (pads_with_its_zero_point) return;
  if (const auto border = zero_border_of(rewriter, node.inputs[0])) {
    const Shape& weights = graph.type(node.inputs[1]).shape;
    absorb_border(rewriter, id, *convolution, *border, weights[1], weights[2]);
  }
}

/// A pool's own padding takes no part, where padded zeros do. They agree only for a maximum of
/// values that are not negative.
void fold_into_pool(Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.graph();
  const auto* pool = graph.node(id).op.as<ops::Pool2D>();
  if (pool == nullptr || pool->kind != ops::PoolKind::kMax || pool->window.y.dilation != 1 ||
      pool->window.x.dilation != 1) {
    return;
  }
  const auto border = zero_border_of(rewriter, graph.node(id).inputs[0]);
  if (border && is_never_negative(graph, border->image)) {
    absorb_border(rewriter, id, *pool, *border, pool->height, pool->width);
  }
}

}  // namespace

void fold_padding(Rewriter& rewriter) {
  for (const NodeId id : rewriter.graph().node_ids()) {
    fold_into_convolution<ops::Conv2D>(rewriter, id);
    fold_into_convolution<ops::DepthwiseConv2D>(rewriter, id);
    fold_into_pool(rewriter, id);
  }
}

}  // namespace neurun::core
