#include "backends/gpu/lowering/product.h"

#include <kernel_library.h>

#include <algorithm>

#include "backends/gpu/lowering/layers.h"
#include "backends/gpu/lowering/packing.h"
#include "backends/gpu/lowering/quantizing.h"
#include "backends/gpu/lowering/tiling.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

/// The depthwise convolution of a block, with all that follows it.
struct NextLayer {
  NextLayer(const Lowering& lowering, std::span<const NodeId> nodes)
      : layer(lowering.graph(), lowering.graph().node(nodes.front()), lowering.open),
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
        ends_(lowering, layer, true),
        epilogue_(epilogue_of(lowering)),
        input_(input_of(lowering, layer)),
        product_{.matrices = layer.matrices().value,
                 .rows = layer.rows.value,
                 .columns = layer.channels,
                 .depth = layer.depth,
                 .element_size = input_.element.size,
                 .piece = layer.left.depth_step == 1
                              ? widest_dividing(layer.products_per_tap,
                                                kVectorBytes / input_.element.size)
                              : 1,
                 .taps = layer.window.taps(),
                 .stride_area = layer.window.y.stride * layer.window.x.stride,
                 .is_packed = layer.kind != Layer::Kind::kMatrices,
                 .width = widest_dividing(layer.columns, 4)} {
    const std::span<const NodeId> rest = epilogue_.nodes;
    const auto next = std::ranges::find_if(
        rest, [&](NodeId id) { return is_layer(lowering.graph().node(id).op); });
    if (next != rest.end()) {
      next_.emplace(lowering, std::span(next, rest.end()));
      epilogue_.nodes = {rest.begin(), next};
      if (!layer.is_open()) product_.next = next_->layer.window;
    }
  }

  /// With each open extent as the bucket that it falls in, once multiplied by `factor`.
  [[nodiscard]] Product usual_product(double factor) const {
    const auto usual = [&](Size size) {
      return size.fixed_or(bucket_of(static_cast<Index>(static_cast<double>(size.value) * factor)));
    };
    Product product = product_;
    product.matrices = layer_.matrices().fixed_or(16);
    product.rows = usual(layer_.rows);
    product.columns = usual(layer_.columns);
    product.depth = usual(depth());
    return product;
  }

  [[nodiscard]] Recipe write(const Tiling& tiling) const {
    const Graph& graph = lowering_.graph();
    const Index outputs = layer_.out.shape.elements();
    Recipe recipe{layer_.name() + epilogue_.name(graph)};
    if (is_hybrid()) {
      const Tensor steps = take_scratch(recipe, kI8, layer_.in.shape.elements());
      take_scratch(recipe, kF32, 2 * batches().value);
      quantize_batches(lowering_, layer_.node.inputs[0], batches(), batch_length(), layer_.hybrid,
                       steps, encodings(), recipe);
    }
    const bool runs_apart = next_ && tiling.band == 0;
    const Tensor output =
        runs_apart ? take_scratch(recipe, lowering_.target.stored(next_->layer.in.dtype), outputs)
                   : lowering_.output();

    Source source = begin(tiling);
    if (tiling.splits > 1) {
      const Tensor parts =
          take_scratch(recipe, layer_.multiplies_bytes() ? kI32 : kF32, tiling.splits * outputs);
      source.define("WIDTH", product_.width);
      source.define("FINAL", "SUM");
      source.add_writer("write_output", parts, product_.width);
      recipe.launches.push_back(multiply(std::move(source), tiling));
      recipe.launches.push_back(add_parts(tiling, parts, output));
    } else {
      if (tiling.band > 0) add_next_layer(source, tiling.band);
      add_finish(source, lowering_, tiling.band > 0 ? next_->epilogue : epilogue_, output,
                 product_.width);
      recipe.launches.push_back(multiply(std::move(source), tiling));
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
  /// A hybrid layer's scratch starts with its input in steps, and then has each batch's encoding.
  static Tensor input_of(const Lowering& lowering, const Layer& layer) {
    return layer.arithmetic == Layer::Arithmetic::kHybrid ? Tensor{{Argument::Kind::kScratch}, kI8}
                                                          : lowering.tensor(layer.node.inputs[0]);
  }
  [[nodiscard]] Tensor encodings() const {
    const auto at = round_up<std::size_t>(layer_.in.shape.elements(), DeviceBackend::kAlignment);
    return {{Argument::Kind::kScratch, at}, kF32};
  }
  [[nodiscard]] bool is_hybrid() const { return layer_.arithmetic == Layer::Arithmetic::kHybrid; }
  [[nodiscard]] bool has_images() const { return layer_.node.op.is<ops::Conv2D>(); }
  [[nodiscard]] Size batches() const {
    return has_images() ? lowering_.shape(layer_.node.inputs[0])[0] : layer_.rows;
  }
  [[nodiscard]] Size batch_length() const {
    return has_images() ? lowering_.shape(layer_.node.inputs[0]).stride(0) : layer_.depth;
  }
  [[nodiscard]] Size depth() const { return layer_.products_per_tap * layer_.window.taps(); }

  /// As that of a signed byte.
  void add_input_zero(Source& source) const {
    if (is_hybrid()) {
      const Size rows = has_images() ? lowering_.shape(layer_.node.outputs[0]).product(1, 3) : 1;
      source.line("#define ZERO_OF_IMAGE(image) (int){}",
                  source.lookup(encodings(), "2 * (image) + 1"));
      source.line("#define ZERO_OF_ROW(row) ZERO_OF_IMAGE((row) / {})", rows);
      source.define("SCALE_OF_ROW(row)",
                    source.lookup(encodings(), fmt::format("(row) / {} * 2", rows)));
      return;
    }
    const int shift = signed_zero_point(layer_.in.dtype, 0);
    std::string zero = layer_.multiplies_bytes() ? passed(layer_.in.quant.zero_point + shift) : "0";
    if (layer_.zero_point_id != kOmitted) {
      zero = fmt::format("({} + {})", source.lookup(lowering_.tensor(layer_.zero_point_id), "0"),
                         shift);
    }
    source.define("ZERO_OF_IMAGE(image)", zero);
    source.define("ZERO_OF_ROW", "ZERO_OF_IMAGE");
  }

  [[nodiscard]] Source begin(const Tiling& tiling) const {
    Source source = lowering_.source();
    source.define("MATRICES", layer_.matrices());
    source.define("ROWS", layer_.rows);
    source.define("COLUMNS", layer_.columns);
    source.define("SPLITS", tiling.splits);
    add_input_zero(source);
    ends_.add_to(source, product_.width);
    return source;
  }

  [[nodiscard]] Launch add_parts(const Tiling& tiling, const Tensor& parts,
                                 const Tensor& output) const {
    Source source = begin(tiling);
    source.add_reader("read_split", parts, product_.width);
    add_finish(source, lowering_, epilogue_, output, product_.width);
    source.include(library::product_splits);
    return std::move(source).map(layer_.outputs(), product_.width);
  }

  void add_next_layer(Source& source, Index band) const {
    const Layer& next = next_->layer;
    next.window.define(source, "NEXT_");
    source.define("BAND", band);
    source.define("BANDS", ceil_div(next.window.y.output, band));
    source.define("NEXT_INPUT_ZERO",
                  next.multiplies_bytes() ? passed(next.in.quant.zero_point) : "0");
    next_->ends.add_to(source, product_.width, "next");
    source.add_reader("read_next_weight", lowering_.precise(next.node.inputs[1]), product_.width,
                      next.weights.type.quant.zero_point_at(0));
    add_epilogue(source, lowering_, epilogue_, product_.width, "between");
  }

  void add_input(Source& source, const Tiling& tiling) const {
    const bool converts = tiling.widens(product_);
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
    source.define("IS_QUANTIZED", layer_.multiplies_bytes());
    source.define("INPUT_FLIPS", layer_.in.dtype == DType::kUInt8 ? "0x80808080u" : "0u");
    source.define("IS_WINDOWED", !layer_.window.is_pointwise());
    source.define("INPUT_START", layer_.left.starts.at("tile.matrix"));
    const Size pixel_step = input_.is_dense() ? layer_.tap_depth : input_.pitch;
    source.define("ROW_STEP", product_.is_packed ? pixel_step : layer_.left.outer_step);
    source.define("DEPTH_STEP", layer_.left.depth_step);
    if (!layer_.window.is_pointwise()) {
      source.define("CHANNELS", layer_.tap_depth);
      layer_.window.define(source);
      source.include(library::window);
    }
  }

  void add_weights(Source& source, const Tiling& tiling) const {
    const TensorType& type = layer_.weights.type;
    source.define("IS_PACKED", product_.is_packed);
    const auto zero_at = [&](Index column) {
      return signed_zero_point(type.dtype, type.quant.zero_point_at(column));
    };
    const bool has_several = layer_.multiplies_bytes() && !layer_.has_one_zero_point();
    const bool has_any = has_several || (layer_.multiplies_bytes() && zero_at(0) != 0);
    std::string zero = has_any ? passed(zero_at(0)) : "0";
    if (has_several) {
      const Tensor zeros = lowering_.table(layer_.node, 2, kI32, [&] {
        std::vector<std::int32_t> all(layer_.channels);
        for (Index column = 0; column < layer_.channels; ++column) all[column] = zero_at(column);
        return lowering_.upload(all);
      });
      zero = source.lookup(zeros, "SMALLER(column, COLUMNS - 1)");
    }
    source.define("HAS_WEIGHT_ZERO", has_any);
    source.define("WEIGHT_ZERO(column)", zero);
    if (product_.is_packed) {
      source.define("WEIGHTS", source.buffer(packed_weights(lowering_, layer_, tiling)));
    } else {
      const auto& [starts, column_step, depth_step] = layer_.right;
      source.add_reader("read_weight", lowering_.precise(layer_.node.inputs[1]), 1);
      source.line("#define WEIGHT_INDEX {} + column * {} + k * {}", starts.at("tile.matrix"),
                  column_step, depth_step);
    }
  }

  [[nodiscard]] Launch multiply(Source source, const Tiling& tiling) const {
    add_input(source, tiling);
    add_weights(source, tiling);
    const Index turns = round_up(tiling.turns(product_), tiling.on_tensor_cores ? 1 : tiling.ahead);
    source.define("DEPTH", depth());
    source.define("OVERRUNS_DEPTH", depth().is_open || turns * tiling.turn_depth(product_) *
                                                               tiling.slices * tiling.splits >
                                                           product_.depth);
    source.define("UNIT_ROWS", tiling.unit_rows);
    source.define("UNIT_COLUMNS", tiling.unit_columns);
    source.define("TILE_ROWS", tiling.tile_rows);
    source.define("TILE_COLUMNS", tiling.tile_columns);
    source.define("ROW_GROUPS", Size::open_if(layer_.rows.is_open, tiling.row_groups(product_)));
    source.define("SLICES", tiling.slices);
    source.define("TURNS", Size::open_if(depth().is_open, turns));
    source.define("AHEAD", tiling.ahead);
    source.define("STAGES_WEIGHTS", tiling.stages_weights);
    source.define("IS_DIRECT", tiling.is_direct);
    source.define("IN_HALVES", tiling.in_halves);
    source.define("PARTIAL_PITCH", tiling.partial_pitch());
    source.include(library::product);
    source.include(tiling.band > 0 ? library::product_block : library::product_ending);
    if (tiling.on_tensor_cores) source.include(library::tensor_cores);
    source.include(tiling.on_tensor_cores ? library::product_tensor : library::product_scalar);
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
  const ProductWriter writer(lowering, layer);
  const auto choose = [&](const Product& product) {
    return lowering.tuner.choose(
        {.product = product,
         .abilities = lowering.target.abilities,
         .make = [&](const Tiling& tiling) { return writer.write(tiling); },
         .port_bytes = [&] { return spans_of_ports(lowering); }});
  };
  Recipe recipe = choose(writer.usual_product(1));
  const auto is_built = [](const Launch& launch) { return launch.program->is_built.load(); };
  if (!layer.is_open() || !lowering.tuner.only_estimates() ||
      std::ranges::all_of(recipe.launches, is_built)) {
    return recipe;
  }
  // While the compiler is at work, it also serves the sizes that are likely to come next.
  for (const double factor : {0.25, 4.0}) {
    std::ranges::move(choose(writer.usual_product(factor)).launches,
                      std::back_inserter(recipe.spares));
  }
  return recipe;
}

}  // namespace neurun::core::gpu
