#include "backends/cpu/layers/layers.h"

#include <algorithm>

#include "backends/cpu/layers/hybrid_steps.h"
#include "backends/cpu/layers/pipeline.h"
#include "backends/cpu/layers/pooling.h"
#include "backends/cpu/layers/resize.h"
#include "backends/cpu/layers/small_stages.h"
#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/row_kernels.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"

namespace neurun::core::cpu {
namespace {

bool is_pool(const Op& op) { return op.is<ops::Pool2D>() || op.is<ops::Reduce>(); }

Image with_channels(Image image, Index channels) {
  image.channels = channels;
  image.pitch = image.pixel_size();
  return image;
}

class PipelineBuilder {
 public:
  explicit PipelineBuilder(const Lowering& lowering)
      : lowering_(lowering), graph_(lowering.graph()), view_(view_for(graph_, nodes())) {}

  std::unique_ptr<const Kernel> build() && {
    for (std::span<const NodeId> rest = nodes(); !rest.empty();) {
      const auto next_layer = std::find_if(rest.begin() + 1, rest.end(),
                                           [&](NodeId id) { return is_layer(graph_.node(id).op); });
      const auto length = static_cast<std::size_t>(next_layer - rest.begin());
      add_links(rest.first(length));
      rest = rest.subspan(length);
    }
    return make_pipeline(lowering_, std::move(links_));
  }

 private:
  [[nodiscard]] std::span<const NodeId> nodes() const { return lowering_.request.group.nodes; }

  /// Gives an image the pitch of its port, unless the rows of that are not its pixels.
  void adopt_pitch(Image& image, ValueId id) const {
    if (lowering_.type(id).shape.last() == image.channels) image.pitch = lowering_.pitch(id);
  }

  /// For one layer and the elementwise nodes after it, or for those before the first layer.
  void add_links(std::span<const NodeId> run) {
    const Node& head = graph_.node(run.front());
    const ValueId result = graph_.node(run.back()).outputs[0];
    const bool has_layer = is_layer(head.op);
    Layer layer = layer_of(graph_, has_layer ? head : graph_.node(run.back()), view_);
    if (has_layer && links_.empty()) adopt_pitch(layer.in, head.inputs[0]);
    if (run.back() == nodes().back()) adopt_pitch(layer.out, result);

    std::size_t done = 0;
    if (!has_layer) {
      links_.push_back({make_elementwise_stage(layer)});
    } else {
      const std::optional<Addend> addend =
          run.size() > 1 ? addend_of(head, graph_.node(run[1])) : std::nullopt;
      done = addend ? 2 : 1;
      add_stages(layer, addend);
    }
    links_.back().epilogue = ElementwiseChain(
        lowering_, run.subspan(done), std::max(lowering_.type(result).shape.rank() - 1, 0),
        done > 0 ? graph_.node(run[done - 1]).outputs[0] : kOmitted);
  }

  [[nodiscard]] std::optional<Addend> addend_of(const Node& layer, const Node& add) const {
    const ValueId addend =
        fusable_addend(graph_, layer, add, lowering_.kernels, lowering_.request.preparations);
    if (addend == kOmitted) return std::nullopt;
    return Addend{lowering_.request.port_of(addend), lowering_.pitch(addend),
                  add.op.as<ops::Binary>()->clamp};
  }

  void add_stages(const Layer& layer, std::optional<Addend> addend) {
    const Op& op = layer.node->op;
    if (op.is<ops::DepthwiseConv2D>() && layer.in.element_size == 2) {
      links_.push_back({make_int16_depthwise(lowering_, layer)});
    } else if (op.is<ops::DepthwiseConv2D>() || is_pool(op)) {
      add_by_channel(layer);
    } else if (op.is<ops::Resize>()) {
      links_.push_back({make_resize(lowering_, layer)});
    } else if (op.is<ops::ArgReduce>()) {
      links_.push_back({make_arg_reduce(lowering_, layer)});
    } else if (WeightedLayer(graph_, *layer.node).is_wide()) {
      links_.push_back({make_wide_convolution(lowering_, layer, addend)});
    } else if (const auto* winograd = choose_winograd(graph_, *layer.node, lowering_.kernels,
                                                      lowering_.request.preparations)) {
      links_.push_back({make_winograd_convolution(lowering_, layer, *winograd)});
    } else if (layer.in.element_size == 1) {
      links_.push_back({make_integer_convolution(lowering_, layer, addend)});
    } else {
      links_.push_back({make_float_convolution(lowering_, layer, addend)});
    }
  }

  /// These loops take the same channels in and out, and at least a vector of them.
  void add_by_channel(Layer layer) {
    if (scales_by_image(graph_, *layer.node)) {
      links_.push_back({make_step_rounding(lowering_, layer.in, layer.batches,
                                           WeightedLayer(graph_, *layer.node).hybrid)});
      layer.in = links_.back().stage->layer().out;
    }
    const Index channels = std::max(layer.out.channels, lowering_.kernels.for_channels(1).lanes);
    Layer inner = layer;
    if (layer.in.channels != channels) {
      inner.in = with_channels(layer.in, channels);
      links_.push_back({make_channel_map(lowering_, layer.in, inner.in, layer.batches,
                                         layer.out.channels / layer.in.channels)});
    }
    if (layer.out.channels != channels) inner.out = with_channels(layer.out, channels);
    links_.push_back(
        {is_pool(layer.node->op) ? make_pool(lowering_, inner) : make_depthwise(lowering_, inner)});
    if (layer.out.channels != channels) {
      links_.push_back({make_channel_map(lowering_, inner.out, layer.out, layer.batches, 1)});
    }
  }

  const Lowering& lowering_;
  const Graph& graph_;
  View view_;
  std::vector<Link> links_;
};

}  // namespace

bool is_layer(const Op& op) {
  return is_weighted(op) || is_pool(op) || op.is<ops::Resize>() || op.is<ops::ArgReduce>();
}

Refusal layer_refusal(const Graph& graph, const Node& node) {
  if (is_weighted(node.op)) return weighted_refusal(graph, node);
  if (is_pool(node.op)) return pool_refusal(graph, node);
  return node.op.is<ops::Resize>() ? resize_refusal(graph, node) : arg_reduce_refusal(graph, node);
}

ValueId fusable_addend(const Graph& graph, const Node& layer, const Node& add,
                       const KernelSets& kernels, Preparations& preparations) {
  const auto* binary = add.op.as<ops::Binary>();
  if (binary == nullptr || binary->kind != ops::BinaryKind::kAdd || !is_weighted(layer.op) ||
      layer.op.is<ops::DepthwiseConv2D>()) {
    return kOmitted;
  }
  const WeightedLayer weighted(graph, layer);
  const ValueId addend = add.inputs[add.inputs[0] == layer.outputs[0] ? 1 : 0];
  const bool fits = weighted.out.dtype == DType::kFloat32 && weighted.clamp.is_none() &&
                    weighted.channels / weighted.groups >= kernels.widest().lanes &&
                    graph.type(addend).shape.elements() == weighted.out.shape.elements() &&
                    graph.type(addend).shape.last() == weighted.channels &&
                    choose_winograd(graph, layer, kernels, preparations) == nullptr;
  return fits ? addend : kOmitted;
}

std::unique_ptr<const Kernel> make_layers_kernel(const Lowering& lowering) {
  return PipelineBuilder(lowering).build();
}

}  // namespace neurun::core::cpu
