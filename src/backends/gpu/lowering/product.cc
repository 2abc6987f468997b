#include "backends/gpu/lowering/product.h"

#include <kernel_library.h>

#include <algorithm>

#include "backends/gpu/lowering/layers.h"
#include "backends/gpu/lowering/packing.h"
#include "backends/gpu/lowering/tiling.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

std::uint32_t four_times(int byte) { return static_cast<std::uint8_t>(byte) * 0x01010101U; }

/// The depthwise convolution of a block, with all that follows it.
struct NextLayer {
  NextLayer(const Lowering& lowering, std::span<const NodeId> nodes)
      : layer(lowering.graph(), lowering.graph().node(nodes.front())),
        ends(lowering, layer),
        epilogue{layer.node.outputs[0], nodes.subspan(1)} {}

  Layer layer;
  LayerEnds ends;
  Epilogue epilogue;
};

class ProductWriter {
 public:
  ProductWriter(const Lowering& lowering, const Layer& layer)
      : lowering_(lowering),
        layer_(layer),
        ends_(lowering, layer),
        epilogue_(epilogue_of(lowering)),
        input_(lowering.tensor(layer.node.inputs[0])),
        product_{.matrices = layer.matrices(),
                 .rows = layer.rows(),
                 .columns = layer.channels,
                 .depth = layer.depth,
                 .element_size = input_.element.size,
                 .piece = layer.left.depth_step == 1
                              ? widest_dividing(layer.tap_depth, kVectorBytes / input_.element.size)
                              : 1,
                 .taps = layer.window.taps(),
                 .stride_area = layer.window.y.stride * layer.window.x.stride,
                 .is_packed = layer.kind != Layer::Kind::kMatrices} {
    const std::span<const NodeId> rest = epilogue_.nodes;
    const auto next = std::ranges::find_if(
        rest, [&](NodeId id) { return is_layer(lowering.graph().node(id).op); });
    if (next != rest.end()) {
      next_.emplace(lowering, std::span(next, rest.end()));
      epilogue_.nodes = {rest.begin(), next};
      product_.next = next_->layer.window;
    }
    if (layer.is_quantized()) ends_.replace_bias(compensated_bias(lowering, layer));
  }

  [[nodiscard]] const Product& product() const { return product_; }

  [[nodiscard]] Recipe write(const Tiling& tiling) const {
    const Graph& graph = lowering_.graph();
    Recipe recipe{layer_.name() + epilogue_.name(graph)};
    const auto take_scratch = [&](Element element, Index copies) {
      const Tensor tensor{{Argument::Kind::kScratch, recipe.scratch_bytes}, element};
      recipe.scratch_bytes += round_up<std::size_t>(
          copies * layer_.out.shape.elements() * element.size, DeviceBackend::kAlignment);
      return tensor;
    };
    const bool runs_apart = next_ && tiling.band == 0;
    const Tensor output = runs_apart
                              ? take_scratch(lowering_.target.stored(next_->layer.in.dtype), 1)
                              : lowering_.output();

    Source source = begin(tiling);
    if (tiling.splits > 1) {
      const Tensor parts = take_scratch(layer_.is_quantized() ? kI32 : kF32, tiling.splits);
      source.define("WIDTH", product_.width());
      source.define("FINAL", "SUM");
      source.add_writer("write_output", parts, product_.width());
      recipe.launches = {multiply(std::move(source), tiling), add_parts(tiling, parts, output)};
    } else {
      if (tiling.band > 0) add_next_layer(source, tiling.band);
      add_finish(source, lowering_, tiling.band > 0 ? next_->epilogue : epilogue_, output,
                 product_.width());
      recipe.launches = {multiply(std::move(source), tiling)};
    }
    if (runs_apart) {
      recipe.launches.push_back(
          launch_depthwise(lowering_, next_->layer, next_->ends, output, next_->epilogue));
    }
    if (next_) recipe.name += " > " + next_->layer.name() + next_->epilogue.name(graph);
    recipe.name += fmt::format(" ({})", tiling.name());
    return recipe;
  }

 private:
  [[nodiscard]] Source begin(const Tiling& tiling) const {
    Source source = lowering_.source();
    source.define("MATRICES", product_.matrices);
    source.define("ROWS", product_.rows);
    source.define("COLUMNS", product_.columns);
    source.define("SPLITS", tiling.splits);
    ends_.add_to(source, product_.width());
    return source;
  }

  [[nodiscard]] Launch add_parts(const Tiling& tiling, const Tensor& parts,
                                 const Tensor& output) const {
    Source source = begin(tiling);
    source.add_reader("read_split", parts, product_.width());
    add_finish(source, lowering_, epilogue_, output, product_.width());
    source.add(library::product_splits);
    return std::move(source).map(layer_.out.shape.elements(), product_.width());
  }

  void add_next_layer(Source& source, Index band) const {
    const Layer& next = next_->layer;
    next.window.define(source, "NEXT_");
    source.define("BAND", band);
    source.define("BANDS", ceil_div(next.window.y.output, band));
    source.define("NEXT_INPUT_ZERO", next.in.quant.zero_point);
    next_->ends.add_to(source, product_.width(), "next");
    source.add_reader("read_next_weight", lowering_.precise(next.node.inputs[1]), product_.width(),
                      next.weights.type.quant.zero_point_at(0));
    add_epilogue(source, lowering_, epilogue_, product_.width(), "between");
  }

  void add_input(Source& source, const Tiling& tiling) const {
    const bool converts = input_.element == kF16 && !tiling.on_tensor_cores;
    const Element operand = converts ? kF32 : input_.element;
    const Index piece = std::min(product_.piece, tiling.chunk(product_));
    source.define("INPUT", source.buffer(input_.argument));
    source.define("OPERAND", operand.name);
    source.define("TO_OPERAND", fmt::format("NARROW_{}", operand.name));
    source.define("CONVERTS_INPUT", converts);
    source.define("CHUNK", tiling.chunk(product_));
    source.define("PIECE", piece);
    source.define("PIECE_TYPE", fmt::format("raw{}", piece * operand.size));
    source.define("HALF_PIECE_TYPE", fmt::format("raw{}", piece * 2));
    source.define("FILL_PIECE", fmt::format("FILL_raw{}", piece * operand.size));
    source.define("IS_QUANTIZED", layer_.is_quantized());
    source.line("#define INPUT_ZEROS {}u", four_times(layer_.in.quant.zero_point));
    source.line("#define INPUT_FLIPS {}u", four_times(layer_.in.dtype == DType::kUInt8 ? 0x80 : 0));
    source.define("IS_WINDOWED", !layer_.window.is_pointwise());
    source.define("CHANNELS", layer_.tap_depth);
    source.define("INPUT_START", layer_.left.starts.at("tile.matrix"));
    const Index pixel_step = input_.pitch == input_.row ? layer_.tap_depth : input_.pitch;
    source.define("ROW_STEP", product_.is_packed ? pixel_step : layer_.left.outer_step);
    source.define("DEPTH_STEP", layer_.left.depth_step);
    if (!layer_.window.is_pointwise()) {
      layer_.window.define(source);
      source.add(library::window);
    }
  }

  void add_weights(Source& source, const Tiling& tiling) const {
    const TensorType& type = layer_.weights.type;
    source.define("IS_PACKED", product_.is_packed);
    source.line("#define WEIGHT_ZERO ({})",
                signed_zero_point(type.dtype, type.quant.zero_point_at(0)));
    if (product_.is_packed) {
      source.define("WEIGHTS",
                    source.buffer(packed_weights(lowering_, layer_, tiling.on_tensor_cores)));
    } else {
      const auto& [starts, column_step, depth_step] = layer_.right;
      source.add_reader("read_weight", lowering_.precise(layer_.node.inputs[1]), 1);
      source.line("#define WEIGHT_INDEX {} + column * {}u + k * {}u", starts.at("tile.matrix"),
                  column_step, depth_step);
    }
  }

  [[nodiscard]] Launch multiply(Source source, const Tiling& tiling) const {
    add_input(source, tiling);
    add_weights(source, tiling);
    const Index turns = round_up(tiling.turns(product_), tiling.on_tensor_cores ? 1 : tiling.ahead);
    source.define("DEPTH", product_.depth);
    source.define(
        "OVERRUNS_DEPTH",
        turns * tiling.turn_depth(product_) * tiling.slices * tiling.splits > product_.depth);
    source.define("UNIT_ROWS", tiling.unit_rows);
    source.define("UNIT_COLUMNS", tiling.unit_columns);
    source.define("TILE_ROWS", tiling.tile_rows);
    source.define("TILE_COLUMNS", tiling.tile_columns);
    source.define("ROW_GROUPS", tiling.row_groups(product_));
    source.define("SLICES", tiling.slices);
    source.define("TURNS", turns);
    source.define("AHEAD", tiling.ahead);
    source.define("STAGES_WEIGHTS", tiling.stages_weights);
    source.define("PARTIAL_PITCH", tiling.partial_pitch());
    source.add(library::product);
    source.add(tiling.band > 0 ? library::product_block : library::product_ending);
    if (tiling.on_tensor_cores) source.add(library::tensor_cores);
    source.add(tiling.on_tensor_cores ? library::product_tensor : library::product_scalar);
    return std::move(source).launch(tiling.grid(product_));
  }

  const Lowering& lowering_;
  const Layer& layer_;
  LayerEnds ends_;
  Epilogue epilogue_;
  Tensor input_;
  Product product_;
  std::optional<NextLayer> next_;
};

std::vector<std::size_t> spans_of_ports(const Lowering& lowering) {
  std::vector<std::size_t> spans;
  for (const Port& port : lowering.request.ports) {
    std::size_t& bytes = spans.emplace_back();
    if (port.value == kOmitted || lowering.graph().value(port.value).constant) continue;
    const TensorType& type = lowering.type(port.value);
    bytes = type.shape.elements() / type.shape.last() * port.pitch *
            lowering.target.stored(type.dtype).size;
  }
  return spans;
}

}  // namespace

Recipe lower_product(const Lowering& lowering, const Layer& layer) {
  // Any tiling of a smaller layer takes about as long as a launch.
  constexpr Index kLeastMacsToTime = 1 << 19;
  const ProductWriter writer(lowering, layer);
  const std::vector<Tiling> tilings =
      promising_tilings(writer.product(), lowering.target.abilities);
  if (tilings.empty())
    fail(ErrorCode::kUnsupported, "the device has too little local memory, or too few threads");
  std::vector<std::string> names(tilings.size());
  std::ranges::transform(tilings, names.begin(), &Tiling::name);
  return lowering.tuner.choose(
      {.key = writer.product().key(),
       .names = names,
       .make = [&](std::size_t index) { return writer.write(tilings[index]); },
       .port_bytes = spans_of_ports(lowering),
       .is_worth_timing = layer.macs() >= kLeastMacsToTime});
}

}  // namespace neurun::core::gpu
