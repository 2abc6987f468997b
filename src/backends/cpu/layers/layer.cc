#include "backends/cpu/layers/layer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/elementwise/steps.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

ops::Sweep one_window(Index extent) { return {extent, 1, extent, 1, 1, 0, 0}; }

bool is_identity(const ops::Sweep& sweep) {
  return sweep.taps == 1 && sweep.before == 0 && sweep.output == sweep.input &&
         (sweep.stride == 1 || sweep.output == 1);
}

/// Fills in all but the images' sizes, which follow from the sweeps.
void describe_sweeps(const Graph& graph, const Node& node, Layer& layer) {
  const Shape& in = graph.type(node.inputs[0]).shape;
  const Shape& out = graph.type(node.outputs[0]).shape;
  layer.in.channels = in.last();
  layer.out.channels = out.last();
  if (node.op.is<ops::Conv2D>() || node.op.is<ops::DepthwiseConv2D>()) {
    const auto [y, x] = WeightedLayer(graph, node).sweeps();
    layer.batches = in[0];
    layer.y = y;
    layer.x = x;
  } else if (const auto* pool = node.op.as<ops::Pool2D>()) {
    layer.batches = in[0];
    layer.y = pool->window.y.sweep(in[1], pool->height);
    layer.x = pool->window.x.sweep(in[2], pool->width);
  } else if (node.op.is<ops::Resize>()) {
    layer.batches = in[0];
    layer.y = {in[1], out[1], 2, 1, 1, 0, 0};
    layer.x = {in[2], out[2], 2, 1, 1, 0, 0};
  } else if (node.op.is<ops::Reduce>()) {
    const ReducedAxes axes = *reduced_axes(graph, node);
    layer.batches = axes.outer;
    layer.y = one_window(axes.rows);
    layer.x = one_window(axes.columns);
    layer.in.channels = layer.out.channels = axes.inner;
  } else {
    // Work on single pixels, which is an image's if the tensor is one.
    const Shape& pixels = node.op.is<ops::ArgReduce>() ? in : out;
    if (node.op.is<ops::FullyConnected>()) layer.in.channels = WeightedLayer(graph, node).depth;
    if (node.op.is<ops::ArgReduce>()) layer.out.channels = 1;
    const bool is_image = pixels.rank() == 4;
    layer.batches = is_image ? pixels[0] : 1;
    layer.y = every_position(is_image ? pixels[1] : pixels.product(0, pixels.rank() - 1));
    layer.x = every_position(is_image ? pixels[2] : 1);
  }
}

}  // namespace

bool Layer::is_pointwise() const { return is_identity(y) && is_identity(x); }

bool Layer::is_one_row() const {
  return is_identity(y) && y.input == 1 && node->op.is<ops::Conv2D>();
}

Layer layer_of(const Graph& graph, const Node& node, View view) {
  Layer layer;
  layer.node = &node;
  describe_sweeps(graph, node, layer);
  if (view == View::kPixels) {
    layer.y = every_position(layer.batches * layer.y.output * layer.x.output);
    layer.x = every_position(1);
    layer.batches = 1;
  } else if (view == View::kColumn) {
    layer.y = std::exchange(layer.x, every_position(1));
  }
  const auto complete = [&](Image& image, ValueId id, Index height, Index width) {
    image = {height, width, image.channels, element_size(graph.type(id))};
    image.pitch = image.pixel_size();
  };
  complete(layer.in, node.inputs[0], layer.y.input, layer.x.input);
  complete(layer.out, node.outputs[0], layer.y.output, layer.x.output);
  return layer;
}

bool scales_by_image(const Graph& graph, const Node& node) {
  return (node.op.is<ops::Conv2D>() || node.op.is<ops::DepthwiseConv2D>()) &&
         graph.type(node.inputs[0]).dtype == DType::kFloat32 &&
         graph.type(node.inputs[1]).is_quantized();
}

View view_for(const Graph& graph, std::span<const NodeId> nodes) {
  bool multiplies_pixels = true;
  bool has_one_row = true;
  for (const NodeId id : nodes) {
    const Node& node = graph.node(id);
    if (is_elementwise(node.op)) continue;
    const Layer layer = layer_of(graph, node);
    multiplies_pixels = multiplies_pixels && layer.is_pointwise() &&
                        !node.op.is<ops::DepthwiseConv2D>() && !scales_by_image(graph, node);
    has_one_row = has_one_row && layer.is_one_row();
  }
  if (multiplies_pixels) return View::kPixels;
  return has_one_row ? View::kColumn : View::kImages;
}

std::optional<ReducedAxes> reduced_axes(const Graph& graph, const Node& node) {
  const Value* listed = constant_input(graph, node, 1);
  if (listed == nullptr) return std::nullopt;
  const Shape& shape = graph.type(node.inputs[0]).shape;
  if (shape.rank() == 0) return ReducedAxes{};
  std::array<bool, Shape::kMaxRank> is_reduced{};
  for (const Index axis : read_integers(listed->view())) {
    is_reduced.at(resolve_axis(axis, shape.rank())) = true;
  }
  ReducedAxes axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!is_reduced.at(axis)) {
      (axes.columns == 1 ? axes.outer : axes.inner) *= shape[axis];
    } else if (axes.inner == 1) {
      axes.rows *= std::exchange(axes.columns, shape[axis]);
    } else {
      return std::nullopt;
    }
  }
  if (axes.columns == 1) {  // Nothing is reduced, so the last axis can stay the channels.
    axes.inner = shape.last();
    axes.outer /= axes.inner;
  }
  return axes;
}

Refusal unless_compact(const Layer& layer) {
  constexpr Index kLongestSide = 1 << 22;
  for (const ops::Sweep& sweep : {layer.y, layer.x}) {
    if (std::max({sweep.input, sweep.output, sweep.stride, sweep.dilation}) > kLongestSide) {
      return "its images are too large";
    }
    if (sweep.before + sweep.after > 4 * sweep.input + sweep.taps + 64) {
      return "its padding is far larger than its image";
    }
  }
  return std::nullopt;
}

}  // namespace neurun::core::cpu
