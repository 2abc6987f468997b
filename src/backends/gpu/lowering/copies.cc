#include "backends/gpu/lowering/copies.h"

#include <kernel_library.h>

#include <algorithm>
#include <cstring>

#include "backends/gpu/lowering/indexing.h"
#include "backends/gpu/lowering/moves.h"
#include "ops/nn/resize.h"
#include "ops/support/margins.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "tensor/values.h"

namespace neurun::core::gpu {
namespace {

using Coordinates = std::vector<std::string>;

bool joins(const Op& op) { return op.is<ops::Concat>() || op.is<ops::Pack>(); }
bool splits(const Op& op) { return op.is<ops::Split>() || op.is<ops::Unpack>(); }
bool gathers(const Op& op) { return op.is<ops::Gather>() || op.is<ops::GatherNd>(); }
bool fills(const Op& op) { return op.is<ops::Pad>() || op.is<ops::SpaceToBatch>(); }

/// A whole and its parts along an axis.
struct Partition {
  Partition(const Graph& graph, const Node& node, OpenAxes open = {})
      : whole(joins(node.op) ? node.outputs[0] : node.inputs[0]),
        parts(joins(node.op) ? node.inputs : node.outputs),
        axis(resolve_axis(given_axis(graph, node), graph.type(whole).shape.rank())),
        rows(open_shape(graph, open, whole).product(0, axis)) {}

  static Index given_axis(const Graph& graph, const Node& node) {
    if (const auto* concat = node.op.as<ops::Concat>()) return concat->axis;
    if (const auto* pack = node.op.as<ops::Pack>()) return pack->axis;
    if (const auto* unpack = node.op.as<ops::Unpack>()) return unpack->axis;
    return integers_of(graph, node, 1)[0];
  }

  /// The elements that the whole or a part has in each row.
  [[nodiscard]] Size length(const OpenShape& shape) const { return shape.stride(axis - 1); }

  ValueId whole;
  std::span<const ValueId> parts;
  int axis;
  Size rows;
};

class MoveFinder {
 public:
  explicit MoveFinder(const Lowering& lowering)
      : lowering_(lowering),
        node_(lowering.head()),
        in_(lowering.shape(node_.inputs[0])),
        out_(lowering.shape(node_.outputs[0])) {}

  [[nodiscard]] std::vector<Move> of_parts() const {
    const Partition partition(lowering_.graph(), node_, lowering_.open);
    const bool is_join = joins(node_.op);
    std::vector<Move> moves;
    Size start = 0;
    std::size_t port = is_join ? 0 : node_.inputs.size();
    for (const ValueId part : partition.parts) {
      const Size length = partition.length(lowering_.shape(part));
      Strides within;
      within.then(partition.rows, partition.length(lowering_.shape(partition.whole)))
          .then(length, 1)
          .from(start);
      start = start + length;
      if (lowering_.request.ports[port++].in_place) continue;
      Move& move =
          moves.emplace_back(partition.whole, part, within.count(), within.run(), within.at("i"));
      if (is_join) {
        std::swap(move.from, move.to);
        std::swap(move.from_index, move.to_index);
      }
    }
    return moves;
  }

  [[nodiscard]] Move of_whole() const {
    const Op& op = node_.op;
    if (op.keeps_bytes()) return walk(Strides().then(out_.elements(), 1));
    if (op.is<ops::Transpose>()) return transposed();
    if (op.is<ops::BroadcastTo>()) return walk(Strides::broadcasting(in_, out_));
    if (op.is<ops::Tile>()) return tiled();
    if (op.is<ops::SpaceToBatch>()) return to_batch();
    if (op.is<ops::BatchToSpace>()) return to_space();
    if (const auto* gather = op.as<ops::GatherNd>()) return gathered_nd(*gather);
    if (const auto* gather = op.as<ops::Gather>()) return gathered(*gather);
    if (const auto* shuffle = op.as<ops::ChannelShuffle>()) return shuffled(*shuffle);
    if (const auto* pad = op.as<ops::Pad>()) return padded(pad->mode);
    if (const auto* resize = op.as<ops::Resize>()) return nearest(*resize);
    return sliced();
  }

 private:
  [[nodiscard]] std::vector<Index> integers(std::size_t input) const {
    return integers_of(lowering_.graph(), node_, input);
  }
  /// A margin or a start along an axis, which the operands from the second on have given.
  [[nodiscard]] Size offset(Index value, int axis) const {
    const auto follows_shapes = [&](ValueId id) {
      return id != kOmitted && lowering_.graph().value(id).follows_shapes;
    };
    const bool may_change =
        in_[axis].is_open ||
        (!lowering_.open.empty() &&
         std::ranges::any_of(std::span(node_.inputs).subspan(1), follows_shapes));
    return Size::open_if(may_change && value != 0, value);
  }
  [[nodiscard]] std::string coordinate(int axis) const { return coordinate_of("i", out_, axis); }

  [[nodiscard]] Move move_from(std::string index, Size run) const {
    return {node_.inputs[0], node_.outputs[0], out_.elements(), run, std::move(index)};
  }
  [[nodiscard]] Move walk(const Strides& strides) const {
    return move_from(strides.at("i"), strides.run());
  }

  /// From these places along the input's first axes. The other axes stay as they are.
  [[nodiscard]] Move pick(const Coordinates& coordinates) const {
    const Size run = in_.product(static_cast<int>(coordinates.size()), in_.rank());
    Move move = move_from(fmt::format("i % {}", run), run);
    for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
      move.from_index += fmt::format(" + ({}) * {}", coordinates[axis], in_.stride(axis));
      if (fills(node_.op)) {
        move.inside += fmt::format(" && ({}) < {}", coordinates[axis], in_[axis]);
      }
    }
    if (fills(node_.op)) move.fill = fill();
    return move;
  }

  [[nodiscard]] std::uint32_t fill() const {
    const TensorType& type = lowering_.type(node_.outputs[0]);
    const ValueId given = node_.op.is<ops::Pad>() ? input_or_omitted(node_, 2) : kOmitted;
    const auto* bytes = given != kOmitted
                            ? lowering_.graph().value(given).view().data()
                            : reinterpret_cast<const std::byte*>(&type.quant.zero_point);
    std::uint32_t bits = 0;
    std::memcpy(&bits, bytes, size_of(type.dtype));
    const bool is_halved = lowering_.target.stored(type.dtype) != element_of(type.dtype);
    return is_halved ? float_to_half(std::bit_cast<float>(bits)) : bits;
  }

  [[nodiscard]] Move transposed() const {
    const std::vector<Index> order = integers(1);
    const int rank = in_.rank();
    Strides strides;
    for (int axis = 0; axis < rank; ++axis) {
      const int from = order.empty() ? rank - 1 - axis : resolve_axis(order[axis], rank);
      strides.then(in_[from], in_.stride(from));
    }
    return walk(strides);
  }

  [[nodiscard]] Move tiled() const {
    Strides strides;
    for (int axis = 0; axis < in_.rank(); ++axis) {
      const bool is_open = out_[axis].is_open && out_[axis] != in_[axis];
      strides.then(Size::open_if(is_open, out_[axis].value / in_[axis].value), 0)
          .then(in_[axis], in_.stride(axis));
    }
    return walk(strides);
  }

  [[nodiscard]] Move shuffled(const ops::ChannelShuffle& op) const {
    const int axis = resolve_axis(op.axis, in_.rank());
    const Size inner = in_.stride(axis);
    const Size members = parts_of(in_[axis], op.groups);
    return walk(Strides()
                    .then(in_.product(0, axis), in_[axis] * inner)
                    .then(members, inner)
                    .then(op.groups, members * inner)
                    .then(inner, 1));
  }

  [[nodiscard]] Move sliced() const {
    const auto* strided = node_.op.as<ops::StridedSlice>();
    const std::vector<ops::AxisRun> runs =
        strided != nullptr ? strided->runs(in_.values(), integers(1), integers(2), integers(3))
                           : ops::Slice::runs(in_.values(), integers(1), integers(2));
    Strides strides;
    for (int axis = 0, kept = 0; axis < in_.rank(); ++axis) {
      const auto [start, step, count] = runs[axis];
      // The output may have other axes, but those above 1 are these, in order.
      while (count > 1 && out_[kept] == 1) ++kept;
      if (count > 1) strides.then(out_[kept++], step * in_.stride(axis));
      strides.from(offset(start, axis) * in_.stride(axis));
    }
    return walk(strides);
  }

  [[nodiscard]] Move padded(ops::PadMode mode) const {
    const ops::Margins margins(integers(1), 0);
    int axes = in_.rank();
    while (axes > 0 && in_[axes - 1] == out_[axes - 1]) --axes;
    Coordinates coordinates;
    for (int axis = 0; axis < axes; ++axis) {
      const std::string shifted =
          fmt::format("{} - {}", coordinate(axis), offset(margins[axis].before, axis));
      coordinates.push_back(mode == ops::PadMode::kConstant
                                ? shifted
                                : fmt::format("mirrored({}, {}, {})", shifted, in_[axis],
                                              mode == ops::PadMode::kReflect ? 1 : 0));
    }
    Move move = pick(coordinates);
    move.prepare = [](Source& source) { source.include(library::functions); };
    return move;
  }

  [[nodiscard]] Move to_batch() const {
    const OpenShape block(Shape(integers(1)), 0);
    const ops::Margins margins(integers(2), 1);
    const std::string place = fmt::format("{} / {}", coordinate(0), in_[0]);
    Coordinates coordinates{fmt::format("{} % {}", coordinate(0), in_[0])};
    for (int axis = 1; axis <= block.rank(); ++axis) {
      coordinates.push_back(fmt::format("{} * {} + {} - {}", coordinate(axis), block[axis - 1],
                                        coordinate_of(place, block, axis - 1),
                                        offset(margins[axis].before, axis)));
    }
    return pick(coordinates);
  }

  [[nodiscard]] Move to_space() const {
    const OpenShape block(Shape(integers(1)), 0);
    const ops::Margins margins(integers(2), 1);
    Coordinates coordinates{coordinate(0)};
    for (int axis = 1; axis <= block.rank(); ++axis) {
      const std::string uncropped =
          fmt::format("({} + {})", coordinate(axis), offset(margins[axis].before, axis));
      coordinates[0] += fmt::format(" + {} % {} * {}", uncropped, block[axis - 1],
                                    block.stride(axis - 1) * out_[0]);
      coordinates.push_back(fmt::format("{} / {}", uncropped, block[axis - 1]));
    }
    return pick(coordinates);
  }

  [[nodiscard]] Move nearest(const ops::Resize& op) const {
    std::vector<std::int32_t> nearest;
    for (const int axis : {1, 2}) {
      for (const ops::Sample& sample : op.samples(axis, in_[axis].value, out_[axis].value)) {
        nearest.push_back(static_cast<std::int32_t>(sample.low));
      }
    }
    Move move = pick({coordinate(0), fmt::format("nearest(ARGUMENTS, {})", coordinate(1)),
                      fmt::format("nearest(ARGUMENTS, {} + {})", out_[1], coordinate(2))});
    move.prepare = [table = lowering_.table(nearest, kI32)](Source& source) {
      source.line("DEVICE uint nearest(PARAMETERS, uint i) {{ return {}; }}",
                  source.lookup(table, "i"));
    };
    return move;
  }

  /// For a move that calls index_at().
  [[nodiscard]] Move with_indexes(Move move, bool counts_back = false) const {
    move.prepare = [counts_back, indexes = lowering_.tensor(node_.inputs[1])](Source& source) {
      add_index_reader(source, indexes, counts_back);
    };
    return move;
  }

  [[nodiscard]] Move gathered(const ops::Gather& op) const {
    const OpenShape indexes = lowering_.shape(node_.inputs[1]);
    const int axis = resolve_axis(op.axis, in_.rank());
    const int batch = op.batch_dims < 0 ? op.batch_dims + indexes.rank() : op.batch_dims;
    const Size inner = in_.stride(axis);
    const Size picks = indexes.product(batch, indexes.rank());
    const auto over = [&](Size per_batch, Size per_row, Size per_pick, Size per_element) {
      return Strides()
          .then(in_.product(0, batch), per_batch)
          .then(in_.product(batch, axis), per_row)
          .then(picks, per_pick)
          .then(inner, per_element)
          .at("i");
    };
    return with_indexes(
        move_from(fmt::format("{} + index_at(ARGUMENTS, {}, {}) * {}",
                              over(in_.product(batch, in_.rank()), in_[axis] * inner, 0, 1),
                              over(picks, 0, 1, 0), in_[axis], inner),
                  inner),
        op.counts_back);
  }

  [[nodiscard]] Move gathered_nd(const ops::GatherNd& op) const {
    const auto axes = static_cast<int>(lowering_.type(node_.inputs[1]).shape.last());
    const int batch = op.batch_dims;
    Coordinates coordinates;
    for (int axis = 0; axis < batch; ++axis) coordinates.push_back(coordinate(axis));
    for (int axis = 0; axis < axes; ++axis) {
      coordinates.push_back(fmt::format("index_at(ARGUMENTS, i / {} * {}u + {}u, {})",
                                        in_.product(batch + axes, in_.rank()), axes, axis,
                                        in_[batch + axis]));
    }
    return with_indexes(pick(coordinates), op.counts_back);
  }

  const Lowering& lowering_;
  const Node& node_;
  OpenShape in_;
  OpenShape out_;
};

}  // namespace

void add_index_reader(Source& source, const Tensor& indexes, bool counts_back) {
  source.include(library::functions);
  source.line(
      "DEVICE uint index_at(PARAMETERS, uint i, uint extent) {{\n"
      "  i64 index = {};\n"
      "  if ({:d} && index < 0) index += extent;\n"
      "  return (uint)checked(index >= 0 && index < extent, {}, index);\n}}",
      source.lookup(indexes, "i"), counts_back, source.buffer(fault_word()));
}

bool is_copy(const Op& op) {
  if (const auto* resize = op.as<ops::Resize>()) return resize->kind == ops::ResizeKind::kNearest;
  return op.keeps_bytes() || joins(op) || splits(op) || gathers(op) || fills(op) ||
         op.is<ops::Transpose>() || op.is<ops::BroadcastTo>() || op.is<ops::Tile>() ||
         op.is<ops::BatchToSpace>() || op.is<ops::ChannelShuffle>() || op.is<ops::Slice>() ||
         op.is<ops::StridedSlice>();
}

Refusal copy_refusal(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  const TensorType& output = graph.type(node.outputs[0]);
  if (output.dtype != graph.type(node.inputs[0]).dtype) return "it changes the element type";
  if (fills(op) && (output.quant.per_axis || size_of(output.dtype) > 4)) {
    return fmt::format("it cannot pad {}", output);
  }
  if (joins(op)) {
    const auto is_alike = [&](ValueId id) { return graph.type(id).same_encoding(output); };
    return std::ranges::all_of(node.inputs, is_alike) ? Refusal()
                                                      : "its tensors are quantized differently";
  }
  // The shapes tell all that these need.
  if (op.keeps_bytes() || op.is<ops::Tile>() || op.is<ops::BroadcastTo>() || op.is<ops::Resize>()) {
    return std::nullopt;
  }
  return unless_constant_from(graph, node, gathers(op) ? 2 : 1);
}

bool copy_takes_pitch(const Graph& graph, const Node& node, const Target& target) {
  if (!joins(node.op) && !splits(node.op)) return !node.op.keeps_bytes();
  const Partition partition(graph, node);
  const Index size = target.stored(graph.type(partition.whole).dtype).size;
  return std::ranges::all_of(partition.parts, [&](ValueId id) {
    return partition.length({graph.type(id).shape, 0}).value * size % kVectorBytes == 0;
  });
}

Recipe lower_copy(const Lowering& lowering) {
  const Op& op = lowering.head().op;
  const MoveFinder finder(lowering);
  Recipe recipe{gathers(op) ? "gather" : "copy",
                launch_moves(lowering, joins(op) || splits(op) ? finder.of_parts()
                                                               : std::vector{finder.of_whole()})};
  if (gathers(op)) recipe.fault = kBadIndex;
  return recipe;
}

}  // namespace neurun::core::gpu
