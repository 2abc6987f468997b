#include "backends/gpu/lowering/attention.h"

#include <kernel_library.h>

#include <algorithm>
#include <bit>

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/indexing.h"
#include "backends/gpu/lowering/rope.h"
#include "backends/gpu/lowering/updates.h"
#include "base/rounding.h"
#include "ops/nn/attention.h"
#include "ops/nn/rope.h"
#include "ops/nn/token_cache.h"

namespace neurun::core::gpu {
namespace {

using ops::Attention;
using ops::HeadAxes;

/// One of attention's tensors, with its axes in the order of kHeadsFirst.
struct Heads {
  /// Axes that it lacks, or that are 1, have a stride of zero.
  Heads(const OpenShape& shape, HeadAxes axes, int rank) {
    for (const Index axis : ops::head_order(axes, rank)) {
      const int own = static_cast<int>(axis) - (rank - shape.rank());
      extents.push_back(own < 0 ? 1 : shape[own]);
      strides.push_back(extents.back() == 1 ? 0 : shape.stride(own));
    }
  }

  [[nodiscard]] Size rows() const { return extents[extents.size() - 2]; }
  [[nodiscard]] Index depth() const { return extents.back().value; }
  /// How many elements of a row can be read at once.
  [[nodiscard]] Index width() const {
    return strides.back() == 1 ? widest_dividing(depth(), 4) : 1;
  }

  /// Where its matrix starts, for each of those of the result.
  [[nodiscard]] Strides starts(const Heads& result) const {
    Strides walk;
    for (std::size_t axis = 0; axis + 2 < extents.size(); ++axis) {
      const Size all = result.extents[axis];
      if (extents[axis] == 1 || extents[axis].value == all.value) {
        walk.then(all, strides[axis]);
      } else {
        walk.then(extents[axis], strides[axis]).then(all.value / extents[axis].value, 0);
      }
    }
    return walk;
  }

  /// An expression of `matrix`, `row` and `column`.
  [[nodiscard]] std::string index(const Heads& result) const {
    return fmt::format("{} + row * {} + column * {}", starts(result).at("matrix"),
                       strides[strides.size() - 2], strides.back());
  }

  std::vector<Size> extents;
  std::vector<Size> strides;
};

/// The terms are those of library/attention.cl.
struct AttentionTiling {
  AttentionTiling(Size matrices, Size queries, Size keys, Index depth, Index value_depth,
                  const Abilities& abilities)
      : quads(ceil_div(depth, 4)), value_quads(ceil_div(value_depth, 4)) {
    const bool has_few_queries = queries.fixed_or(128) <= 8;
    const Index tiles = matrices.fixed_or(32) * ceil_div(queries.fixed_or(256), 16);
    threads = static_cast<Index>(std::bit_floor<std::uint64_t>(
        std::min<Index>(abilities.most_threads, abilities.is_gpu ? 256 : 16)));
    lanes = std::max<Index>(threads / 8, 1);
    // A thread with more queries reads less, but there must be groups enough to fill the chip.
    unit_rows = has_few_queries || tiles < abilities.compute_units ? 1 : 2;
    if (unit_rows == 2 && tiles >= 4 * abilities.compute_units && threads > 128) unit_rows = 4;
    tile_keys = (has_few_queries ? 2 : 4) * lanes;
    while (tile_keys > lanes && tile_keys >= 2 * keys.fixed_or(tile_keys)) tile_keys /= 2;
    // Half of the local memory is left to the next kernel, which starts early.
    const Index room = abilities.local_bytes / (abilities.language == Language::kCuda ? 2 : 1);
    while (local_bytes() > room && (unit_rows > 1 || tile_keys > 1)) {
      if (tile_keys > lanes) {
        tile_keys /= 2;
      } else if (unit_rows > 1) {
        unit_rows /= 2;
      } else {
        tile_keys = lanes /= 2;
        threads /= 2;
      }
    }
    // A cache is long, and a token alone would keep only a few groups busy.
    if (const Index steps = ceil_div(keys.fixed_or(1024), tile_keys);
        has_few_queries && steps > 2) {
      splits =
          std::clamp<Index>(2 * abilities.compute_units / tiles, 1, std::min<Index>(steps, 16));
    }
  }

  [[nodiscard]] Index tile_rows() const { return threads / lanes * unit_rows; }
  [[nodiscard]] Index column_lanes() const {
    return std::min<Index>(lanes, std::bit_ceil<std::uint64_t>(value_quads));
  }
  [[nodiscard]] Index local_bytes() const {
    const Index operands = tile_rows() * quads + tile_keys * ((quads | 1) + value_quads) +
                           ceil_div(tile_rows() * tile_keys, 4);
    const Index partials = threads * unit_rows * ceil_div(value_quads, column_lanes());
    return (ceil_div(threads, 2) + std::max(operands, partials)) * kVectorBytes;
  }

  Index quads;
  Index value_quads;
  Index threads;
  Index lanes;
  Index unit_rows;
  Index tile_keys;
  Index splits = 1;
};

class AttentionWriter {
 public:
  explicit AttentionWriter(const Lowering& lowering)
      : lowering_(lowering),
        node_(lowering.head()),
        op_(*node_.op.as<Attention>()),
        epilogue_(epilogue_of(lowering)),
        result_(heads_of(node_.outputs[0], op_.output)),
        query_(heads_of(node_.inputs[0], op_.query)),
        key_(heads_of(node_.inputs[1], op_.key)),
        value_(heads_of(node_.inputs[2], op_.value)),
        matrices_(result_.starts(result_).count()),
        tiling_(matrices_, query_.rows(), key_.rows(), key_.depth(), value_.depth(),
                lowering.target.abilities) {}

  [[nodiscard]] Recipe write() const {
    const Abilities& abilities = lowering_.target.abilities;
    if (tiling_.local_bytes() > abilities.local_bytes) {
      fail(ErrorCode::kUnsupported, "the device has too little local memory");
    }
    const Node* key_writer = lowering_.maker_of(node_.inputs[1]);
    const bool writes = key_writer != nullptr && key_writer->op.is<ops::WriteTokens>();
    Recipe recipe{fmt::format("{}attention{} ({}x{}", writes ? "write tokens > " : "",
                              epilogue_.name(lowering_.graph()), tiling_.tile_rows(),
                              tiling_.tile_keys)};
    recipe.name += tiling_.splits > 1 ? fmt::format(" splits {})", tiling_.splits) : ")";
    const Size rows = matrices_ * query_.rows();
    const Tensor parts = take_scratch(
        recipe, kF32,
        tiling_.splits > 1 ? rows.value * tiling_.splits * (tiling_.value_quads + 1) * 4 : 0);

    Source source = begin(parts);
    const Size attending =
        matrices_ * parts_of(query_.rows(), tiling_.tile_rows()) * tiling_.splits;
    Index groups = attending.value;
    source.define("ATTENDING_GROUPS", attending);
    source.define("WRITES_TOKENS", writes);
    add_operand(source, "query", query_, node_.inputs[0]);
    add_tile_operand(source, "key", key_, node_.inputs[1]);
    add_tile_operand(source, "value", value_, node_.inputs[2]);
    if (writes) groups += add_writing(source, recipe);
    add_limits(source, recipe);
    add_tiling(source);
    if (tiling_.splits == 1) add_ending(source);
    source.include(library::combine);
    source.include(library::attention);
    recipe.launches.push_back(
        std::move(source).launch({groups, tiling_.threads, tiling_.local_bytes()}));
    if (tiling_.splits == 1) return recipe;

    Source merging = begin(parts);
    add_ending(merging);
    merging.include(library::attention_splits);
    recipe.launches.push_back(
        std::move(merging).map(rows * tiling_.value_quads * result_.width(), result_.width()));
    return recipe;
  }

 private:
  [[nodiscard]] Heads heads_of(ValueId id, HeadAxes axes = HeadAxes::kHeadsFirst) const {
    return {lowering_.shape(id), axes, lowering_.type(node_.outputs[0]).shape.rank()};
  }

  /// An expression of `matrix`, `row` and `column`, for one of the optional inputs.
  [[nodiscard]] std::string element_or(Source& source, std::size_t input, std::string usual) const {
    const ValueId id = input_or_omitted(node_, input);
    return id == kOmitted ? std::move(usual)
                          : source.lookup(lowering_.precise(id), heads_of(id).index(result_));
  }

  [[nodiscard]] Source begin(const Tensor& parts) const {
    Source source = lowering_.source();
    source.define("QUERIES", query_.rows());
    source.define("VALUE_QUADS", tiling_.value_quads);
    source.define("SPLITS", tiling_.splits);
    if (tiling_.splits > 1) source.define("PARTS", source.buffer(parts.argument));
    return source;
  }

  /// Writes `name`(PARAMETERS, index, values) for a value, which the prologue may compute.
  void add_values(Source& source, std::string_view name, ValueId id, Index width) const {
    const Node* maker = lowering_.maker_of(id);
    while (maker != nullptr && maker->op.keeps_bytes())
      maker = lowering_.maker_of(maker->inputs[0]);
    if (maker != nullptr && maker->op.is<ops::Rope>()) {
      add_rope(source, lowering_, *maker, name, width);
    } else {
      source.add_reader(name, lowering_.tensor(id), width);
    }
  }

  /// Writes `name`_quad(PARAMETERS, matrix, row, index), which has zeros past the depth.
  void add_operand(Source& source, std::string_view name, const Heads& heads, ValueId id) const {
    add_values(source, fmt::format("read_{}", name), id, heads.width());
    source.line(
        "DEVICE uint4 {0}_quad(PARAMETERS, uint matrix, uint row, uint index) {{\n"
        "  Quad x = {{ALL_FOUR(0u)}};\n"
        "  EACH(piece, 4 / {1}) {{\n"
        "    const uint column = index * 4 + piece * {1};\n"
        "    if ({2} % 4 == 0 || column < {2}) read_{0}(ARGUMENTS, {3}, x.e + piece * {1});\n"
        "  }}\n  return x.raw;\n}}",
        name, heads.width(), heads.depth(), heads.index(result_));
  }

  /// Also writes `name`_floats(), for such a quad. Halves are widened only there, since a load that
  /// is converted at once would not overlap with the next.
  void add_tile_operand(Source& source, std::string_view name, const Heads& heads,
                        ValueId id) const {
    const Tensor tensor = lowering_.tensor(id);
    const bool has_halves = tensor.element == kF16 && heads.width() == 4;
    source.line("#define {}_floats {}", name, has_halves ? "widened" : "");
    if (!has_halves) return add_operand(source, name, heads, id);
    source.line(
        "DEVICE uint4 {}_quad(PARAMETERS, uint matrix, uint row, uint index) {{\n"
        "  const uint column = index * 4;\n"
        "  Quad x = {{ALL_FOUR(0u)}};",
        name);
    source.load({tensor.argument, kF32}, 2, "x.e", fmt::format("({}) / 2", heads.index(result_)));
    source.add("  return x.raw;\n}");
  }

  /// Returns how many groups it takes.
  Index add_writing(Source& source, Recipe& recipe) const {
    const Node& keys = *lowering_.maker_of(node_.inputs[1]);
    const Node& values = *lowering_.maker_of(node_.inputs[2]);
    const OpenShape tokens = lowering_.shape(keys.inputs[1]);
    add_first_place(source, lowering_, keys);
    for (const auto& [name, writer] : {std::pair{"new_key", &keys}, {"new_value", &values}}) {
      carry_over(lowering_, *writer, recipe);
      add_operand(source, name, heads_of(writer->inputs[1], HeadAxes::kTokensFirst),
                  writer->inputs[1]);
      source.line(
          "DEVICE void keep_{0}(PARAMETERS, uint i) {{\n  float x[4];\n  read_{0}(ARGUMENTS, i, "
          "x);",
          name);
      source.store(lowering_.tensor(writer->outputs[0]), 4, "x",
                   place_of_token(lowering_, *writer));
      source.add("}");
    }
    source.define("HEADS", result_.extents[1]);
    source.define("NEW_TOKENS", tokens[1]);
    source.define("NEW_ELEMENTS", tokens.elements());
    recipe.fault = kBadStart;
    return 2 * ceil_div(tokens.elements().value, 4 * tiling_.threads);
  }

  void add_limits(Source& source, Recipe& recipe) const {
    source.define("KEYS", key_.rows());
    source.define("MASK", element_or(source, Attention::kMask, "0"));
    source.define("START", element_or(source, Attention::kStarts, "0"));
    source.define("LENGTH", element_or(source, Attention::kLengths, "KEYS"));
    const bool has_places = input_or_omitted(node_, Attention::kStarts) != kOmitted ||
                            input_or_omitted(node_, Attention::kLengths) != kOmitted;
    if (has_places) {
      source.define("FAULT", source.buffer(fault_word()));
      recipe.fault += recipe.fault.empty() ? "" : ", or ";
      recipe.fault += "the number of keys or the first query's place is out of range";
    }
    source.define("FARTHEST", fmt::format("{}L", Shape::kMaxElements));
    if (op_.before) source.line("#define BEFORE {}L", *op_.before);
    if (op_.after) source.line("#define AFTER {}L", *op_.after);
    source.define("SCALE", literal(op_.scale));
    if (op_.cap > 0) source.define("CAP", literal(op_.cap));
  }

  void add_tiling(Source& source) const {
    source.define("QUADS", tiling_.quads);
    source.define("LANES", tiling_.lanes);
    source.define("COLUMN_LANES", tiling_.column_lanes());
    source.define("UNIT_ROWS", tiling_.unit_rows);
    source.line("#define WEIGHTS_TYPE raw{}", 4 * tiling_.unit_rows);
    source.define("TILE_KEYS", tiling_.tile_keys);
    source.define("KEYS_HAVE_DEPTH_FIRST", op_.key == HeadAxes::kDepthFirst);
    source.define("VALUES_HAVE_DEPTH_FIRST", op_.value == HeadAxes::kDepthFirst);
  }

  void add_ending(Source& source) const {
    source.define("VALUE_DEPTH", value_.depth());
    source.define("OUTPUT_INDEX", result_.index(result_));
    source.define("SINK", element_or(source, Attention::kSinks, "as_float(0xFF800000u)"));
    source.define("ZEROES_BLIND", op_.zeroed != ops::ZeroedQueries::kNone);
    source.define("ZEROES_NAN", op_.zeroed == ops::ZeroedQueries::kAllNan);
    add_finish(source, lowering_, epilogue_, lowering_.output(), result_.width());
    source.include(library::attention_ending);
  }

  const Lowering& lowering_;
  const Node& node_;
  const Attention& op_;
  Epilogue epilogue_;
  Heads result_;
  Heads query_;
  Heads key_;
  Heads value_;
  Size matrices_;
  AttentionTiling tiling_;
};

/// Adds a Rope that only `id` comes from, with any reshapes between them that keep its rows.
void add_turning(const Graph& graph, ValueId id, FunctionRef<bool(NodeId)> is_free,
                 std::vector<NodeId>& nodes) {
  const std::size_t before = nodes.size();
  for (const Index depth = graph.type(id).shape.last();;) {
    const NodeId maker = graph.producer(id);
    if (maker == kNoNode || graph.sole_user(id) == kNoNode || !is_free(maker) ||
        graph.type(id).shape.last() != depth || graph.type(id).dtype != DType::kFloat32) {
      break;
    }
    const Node& node = graph.node(nodes.emplace_back(maker));
    if (node.op.is<ops::Rope>()) return;
    if (!node.op.keeps_bytes()) break;
    id = node.inputs[0];
  }
  nodes.resize(before);
}

/// Null unless a free WriteTokens makes that input, for this attention and for the caller alone.
const Node* cache_writer(const Graph& graph, const Node& node, std::size_t input,
                         FunctionRef<bool(NodeId)> is_free) {
  const ValueId id = node.inputs[input];
  const NodeId maker = graph.producer(id);
  if (maker == kNoNode || !is_free(maker) || !graph.node(maker).op.is<ops::WriteTokens>() ||
      !graph.is_output(id) || graph.users(id).size() != 1) {
    return nullptr;
  }
  const Shape& cache = graph.type(id).shape;
  const bool has_same_batches = cache[0] == graph.type(node.outputs[0]).shape[0];
  return has_same_batches && cache[3] % 4 == 0 ? &graph.node(maker) : nullptr;
}

}  // namespace

Refusal attention_refusal(const Graph& graph, const Node& node, const Target& target) {
  const auto& op = *node.op.as<Attention>();
  const auto depth_of = [&](std::size_t input, HeadAxes axes) {
    return ops::swap_head_axes(axes, graph.type(node.inputs[input]).shape).last();
  };
  // Beyond this, a thread's share of the operands outgrows its registers.
  constexpr Index kDeepest = 512;
  const Index depth = depth_of(1, op.key);
  const Index value_depth = depth_of(2, op.value);
  if (std::max(depth, value_depth) > kDeepest) return "its heads are too deep";
  const Abilities& abilities = target.abilities;
  const bool fits = AttentionTiling(1, 1, 1, depth, value_depth, abilities).local_bytes() <=
                    abilities.local_bytes;
  return fits ? Refusal() : "its heads do not fit the local memory";
}

std::vector<NodeId> attention_prologue(const Graph& graph, const Node& node,
                                       FunctionRef<bool(NodeId)> is_free) {
  const auto& op = *node.op.as<Attention>();
  std::vector<NodeId> nodes;
  add_turning(graph, node.inputs[0], is_free, nodes);
  const Node* keys = cache_writer(graph, node, 1, is_free);
  const Node* values = cache_writer(graph, node, 2, is_free);
  const auto shape_of = [&](const Node* writer, std::size_t input) -> const Shape& {
    return graph.type(writer->inputs[input]).shape;
  };
  if (keys != nullptr && values != nullptr && op.key == HeadAxes::kHeadsFirst &&
      op.value == HeadAxes::kHeadsFirst && keys->inputs[2] == values->inputs[2] &&
      shape_of(keys, 0) == shape_of(values, 0) && shape_of(keys, 1) == shape_of(values, 1)) {
    nodes.insert(nodes.end(), {graph.producer(node.inputs[1]), graph.producer(node.inputs[2])});
    add_turning(graph, keys->inputs[1], is_free, nodes);
  }
  std::ranges::sort(nodes);
  return nodes;
}

Recipe lower_attention(const Lowering& lowering) { return AttentionWriter(lowering).write(); }

}  // namespace neurun::core::gpu
