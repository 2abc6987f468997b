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
  Partition(const Graph& graph, const Node& node)
      : whole(joins(node.op) ? node.outputs[0] : node.inputs[0]),
        parts(joins(node.op) ? node.inputs : node.outputs) {
    const Shape& shape = graph.type(whole).shape;
    rows = shape.product(0, resolve_axis(given_axis(graph, node), shape.rank()));
  }

  static Index given_axis(const Graph& graph, const Node& node) {
    if (const auto* concat = node.op.as<ops::Concat>()) return concat->axis;
    if (const auto* pack = node.op.as<ops::Pack>()) return pack->axis;
    if (const auto* unpack = node.op.as<ops::Unpack>()) return unpack->axis;
    return integers_of(graph, node, 1)[0];
  }

  /// The elements that a tensor has in each row.
  [[nodiscard]] Index length(const Graph& graph, ValueId id) const {
    return graph.type(id).shape.elements() / rows;
  }

  ValueId whole;
  std::span<const ValueId> parts;
  Index rows;
};

class MoveFinder {
 public:
  explicit MoveFinder(const Lowering& lowering)
      : lowering_(lowering),
        node_(lowering.head()),
        in_(lowering.type(node_.inputs[0]).shape),
        out_(lowering.type(node_.outputs[0]).shape) {}

  [[nodiscard]] std::vector<Move> of_parts() const {
    const Partition partition(lowering_.graph(), node_);
    const bool is_join = joins(node_.op);
    std::vector<Move> moves;
    Index start = 0;
    std::size_t port = is_join ? 0 : node_.inputs.size();
    for (const ValueId part : partition.parts) {
      const Index length = partition.length(lowering_.graph(), part);
      Strides within;
      within.then(partition.rows, partition.length(lowering_.graph(), partition.whole))
          .then(length, 1)
          .from(start);
      start += length;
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
  [[nodiscard]] std::string coordinate(int axis) const { return coordinate_of("i", out_, axis); }

  [[nodiscard]] Move move_from(std::string index, Index run) const {
    return {node_.inputs[0], node_.outputs[0], out_.elements(), run, std::move(index)};
  }
  [[nodiscard]] Move walk(const Strides& strides) const {
    return move_from(strides.at("i"), strides.run());
  }

  /// From these places along the input's first axes. The other axes stay as they are.
  [[nodiscard]] Move pick(const Coordinates& coordinates) const {
    const Index run = in_.product(static_cast<int>(coordinates.size()), in_.rank());
    Move move = move_from(fmt::format("i % {}u", run), run);
    for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
      move.from_index += fmt::format(" + ({}) * {}u", coordinates[axis], stride_of(in_, axis));
      if (fills(node_.op)) {
        move.inside += fmt::format(" && ({}) < {}u", coordinates[axis], in_[axis]);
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
      strides.then(in_[from], stride_of(in_, from));
    }
    return walk(strides);
  }

  [[nodiscard]] Move tiled() const {
    Strides strides;
    for (int axis = 0; axis < in_.rank(); ++axis) {
      strides.then(out_[axis] / in_[axis], 0).then(in_[axis], stride_of(in_, axis));
    }
    return walk(strides);
  }

  [[nodiscard]] Move shuffled(const ops::ChannelShuffle& op) const {
    const int axis = resolve_axis(op.axis, in_.rank());
    const Index inner = stride_of(in_, axis);
    const Index members = in_[axis] / op.groups;
    return walk(Strides()
                    .then(in_.product(0, axis), in_[axis] * inner)
                    .then(members, inner)
                    .then(op.groups, members * inner)
                    .then(inner, 1));
  }

  [[nodiscard]] Move sliced() const {
    const auto* strided = node_.op.as<ops::StridedSlice>();
    const std::vector<ops::AxisRun> runs =
        strided != nullptr ? strided->runs(in_, integers(1), integers(2), integers(3))
                           : ops::Slice::runs(in_, integers(1), integers(2));
    Strides strides;
    for (int axis = 0; axis < in_.rank(); ++axis) {
      const auto [start, step, count] = runs[axis];
      strides.then(count, count > 1 ? step * stride_of(in_, axis) : 0)
          .from(start * stride_of(in_, axis));
    }
    return walk(strides);
  }

  [[nodiscard]] Move padded(ops::PadMode mode) const {
    const ops::Margins margins(integers(1), 0);
    int axes = in_.rank();
    while (axes > 0 && in_[axes - 1] == out_[axes - 1]) --axes;
    Coordinates coordinates;
    for (int axis = 0; axis < axes; ++axis) {
      const std::string shifted = fmt::format("{} - {}u", coordinate(axis), margins[axis].before);
      coordinates.push_back(mode == ops::PadMode::kConstant
                                ? shifted
                                : fmt::format("mirrored({}, {}, {})", shifted, in_[axis],
                                              mode == ops::PadMode::kReflect ? 1 : 0));
    }
    Move move = pick(coordinates);
    move.prepare = [](Source& source) { source.add(library::functions); };
    return move;
  }

  [[nodiscard]] Move to_batch() const {
    const Shape block(integers(1));
    const ops::Margins margins(integers(2), 1);
    const std::string place = fmt::format("{} / {}u", coordinate(0), in_[0]);
    Coordinates coordinates{fmt::format("{} % {}u", coordinate(0), in_[0])};
    for (int axis = 1; axis <= block.rank(); ++axis) {
      coordinates.push_back(fmt::format("{} * {}u + {} - {}u", coordinate(axis), block[axis - 1],
                                        coordinate_of(place, block, axis - 1),
                                        margins[axis].before));
    }
    return pick(coordinates);
  }

  [[nodiscard]] Move to_space() const {
    const Shape block(integers(1));
    const ops::Margins margins(integers(2), 1);
    Coordinates coordinates{coordinate(0)};
    for (int axis = 1; axis <= block.rank(); ++axis) {
      const std::string uncropped =
          fmt::format("({} + {}u)", coordinate(axis), margins[axis].before);
      coordinates[0] += fmt::format(" + {} % {}u * {}u", uncropped, block[axis - 1],
                                    stride_of(block, axis - 1) * out_[0]);
      coordinates.push_back(fmt::format("{} / {}u", uncropped, block[axis - 1]));
    }
    return pick(coordinates);
  }

  [[nodiscard]] Move nearest(const ops::Resize& op) const {
    std::vector<std::int32_t> nearest;
    for (const int axis : {1, 2}) {
      for (const ops::Sample& sample : op.samples(axis, in_[axis], out_[axis])) {
        nearest.push_back(static_cast<std::int32_t>(sample.low));
      }
    }
    Move move = pick({coordinate(0), fmt::format("nearest(ARGUMENTS, {})", coordinate(1)),
                      fmt::format("nearest(ARGUMENTS, {}u + {})", out_[1], coordinate(2))});
    move.prepare = [table = lowering_.table(nearest, kI32)](Source& source) {
      source.line("DEVICE uint nearest(PARAMETERS, uint i) {{ return {}; }}",
                  source.lookup(table, "i"));
    };
    return move;
  }

  /// For a move that calls index_at(), which gives zero for an index that is out of range.
  [[nodiscard]] Move with_indexes(Move move, bool counts_back = false) const {
    move.prepare = [counts_back, indexes = lowering_.tensor(node_.inputs[1]),
                    fault = fault_word(lowering_.target)](Source& source) {
      source.add(library::functions);
      source.line(
          "DEVICE uint index_at(PARAMETERS, uint i, uint extent) {{\n"
          "  i64 index = {};\n"
          "  if ({} && index < 0) index += extent;\n"
          "  return (uint)checked(index >= 0 && index < extent, {}, index);\n}}",
          source.lookup(indexes, "i"), counts_back ? 1 : 0, source.buffer(fault));
    };
    return move;
  }

  [[nodiscard]] Move gathered(const ops::Gather& op) const {
    const Shape& indexes = lowering_.type(node_.inputs[1]).shape;
    const int axis = resolve_axis(op.axis, in_.rank());
    const int batch = op.batch_dims < 0 ? op.batch_dims + indexes.rank() : op.batch_dims;
    const Index inner = stride_of(in_, axis);
    const Index picks = indexes.product(batch, indexes.rank());
    const auto over = [&](Index per_batch, Index per_row, Index per_pick, Index per_element) {
      return Strides()
          .then(in_.product(0, batch), per_batch)
          .then(in_.product(batch, axis), per_row)
          .then(picks, per_pick)
          .then(inner, per_element)
          .at("i");
    };
    return with_indexes(
        move_from(fmt::format("{} + index_at(ARGUMENTS, {}, {}u) * {}u",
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
      coordinates.push_back(fmt::format("index_at(ARGUMENTS, i / {}u * {}u + {}u, {}u)",
                                        in_.product(batch + axes, in_.rank()), axes, axis,
                                        in_[batch + axis]));
    }
    return with_indexes(pick(coordinates), op.counts_back);
  }

  const Lowering& lowering_;
  const Node& node_;
  const Shape& in_;
  const Shape& out_;
};

}  // namespace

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
    return partition.length(graph, id) * size % kVectorBytes == 0;
  });
}

Recipe lower_copy(const Lowering& lowering) {
  const Op& op = lowering.head().op;
  const MoveFinder finder(lowering);
  Recipe recipe{gathers(op) ? "gather" : "copy",
                launch_moves(lowering, joins(op) || splits(op) ? finder.of_parts()
                                                               : std::vector{finder.of_whole()})};
  if (gathers(op)) watch_for_fault(lowering.target, "an index is out of range", recipe);
  return recipe;
}

}  // namespace neurun::core::gpu
