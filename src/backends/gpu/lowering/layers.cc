#include "backends/gpu/lowering/layers.h"

#include <kernel_library.h>

#include "backends/gpu/lowering/product.h"
#include "ops/nn/convolution.h"

namespace neurun::core::gpu {
namespace {

bool is_tiled(const Layer& layer) {
  // Below this, the simplest kernel is as fast, and compiles much sooner.
  constexpr Index kLeastMacs = 1 << 14;
  if (layer.macs() < kLeastMacs && !layer.is_open() && !layer.must_be_packed()) return false;
  return layer.kind == Layer::Kind::kMatrices ? !layer.multiplies_bytes() : layer.can_be_packed();
}

/// All that a kernel needs which reads its weights as the model has them.
Source plain_source(const Lowering& lowering, const Layer& layer, const LayerEnds& ends,
                    const Tensor& input, const Epilogue& epilogue, Index width) {
  Source source = lowering.source();
  layer.window.define(source);
  source.define("CHANNELS", layer.columns);
  source.include(library::window);
  source.add_reader("read_input", input, width, layer.in.quant.zero_point);
  source.add_reader("read_weight", lowering.precise(layer.node.inputs[1]), width,
                    layer.weights.type.quant.zero_point_at(0));
  ends.add_to(source, width);
  add_finish(source, lowering, epilogue, lowering.output(), width);
  return source;
}

Launch launch_direct(const Lowering& lowering, const Layer& layer, const LayerEnds& ends,
                     const Tensor& input, const Epilogue& epilogue) {
  Source source = plain_source(lowering, layer, ends, input, epilogue, 1);
  source.define("DEPTH", layer.products_per_tap);
  source.define("TRANSPOSED", layer.kind == Layer::Kind::kTransposed);
  if (layer.kind == Layer::Kind::kMatrices) {
    const auto index_in = [&](const Layer::Operand& operand, std::string_view outer) {
      return fmt::format("{} + {} * {} + k * {}",
                         operand.starts.at(fmt::format("pixel / {}", layer.rows)), outer,
                         operand.outer_step, operand.depth_step);
    };
    source.define("INPUT_INDEX", index_in(layer.left, fmt::format("pixel % {}", layer.rows)));
    source.define("WEIGHT_INDEX", index_in(layer.right, "channel"));
  } else {
    source.define("INPUT_INDEX", fmt::format("(pixel * {}u + channel / {}u) * DEPTH + k",
                                             layer.groups, layer.channels / layer.groups));
    source.define("WEIGHT_INDEX", "(channel * TAPS + tap) * DEPTH + k");
  }
  source.include(library::direct);
  return std::move(source).map(layer.outputs(), 1);
}

}  // namespace

bool can_form_block(const Graph& graph, const Node& first, const Node& next) {
  if (!first.op.is<ops::Conv2D>() || !next.op.is<ops::DepthwiseConv2D>()) return false;
  const Layer product(graph, first);
  const Layer depthwise(graph, next);
  return is_tiled(product) && depthwise.has_constant_operands() &&
         depthwise.in.shape == product.out.shape && depthwise.channels == product.channels &&
         depthwise.arithmetic == product.arithmetic && depthwise.window.taps() <= 25;
}

Launch launch_depthwise(const Lowering& lowering, const Layer& layer, const LayerEnds& ends,
                        const Tensor& input, const Epilogue& epilogue) {
  const Index multiplier = layer.channels / layer.in.shape.last();
  const Index width = multiplier == 1 ? widest_dividing(layer.channels, 4) : 1;
  Source source = plain_source(lowering, layer, ends, input, epilogue, width);
  source.define("MULTIPLIER", multiplier);
  source.define("HAS_CONSTANT_WEIGHTS", layer.has_constant_operands());
  source.include(library::depthwise);
  return std::move(source).map(layer.outputs(), width);
}

Recipe lower_layers(const Lowering& lowering) {
  const Layer layer(lowering.graph(), lowering.head(), lowering.open);
  if (is_tiled(layer)) return lower_product(lowering, layer);
  const Epilogue epilogue = epilogue_of(lowering);
  const auto launch = layer.kind == Layer::Kind::kDepthwise ? launch_depthwise : launch_direct;
  return {layer.name() + epilogue.name(lowering.graph()),
          {launch(lowering, layer, LayerEnds(lowering, layer),
                  lowering.tensor(layer.node.inputs[0]), epilogue)}};
}

}  // namespace neurun::core::gpu
