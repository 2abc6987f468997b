#include "backends/cpu/copies/copies.h"

#include <algorithm>

#include "backends/cpu/copies/boxes.h"
#include "base/rounding.h"
#include "ops/support/margins.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

bool joins_parts(const Op& op) { return op.is<ops::Concat>() || op.is<ops::Pack>(); }

bool repeats_input(const Op& op) { return op.is<ops::Tile>() || op.is<ops::BroadcastTo>(); }

bool moves_batches(const Op& op) {
  return op.is<ops::SpaceToBatch>() || op.is<ops::BatchToSpace>();
}

auto count_long_axes(const Shape& shape) {
  return std::ranges::count_if(shape, [](Index extent) { return extent != 1; });
}

/// Lists the boxes that one node copies.
class BoxList {
 public:
  BoxList(const Lowering& lowering, const Node& node)
      : lowering_(lowering),
        node_(node),
        input_(lowering.type(node.inputs[0]).shape),
        output_(lowering.type(node.outputs[0]).shape),
        from_(place_of(lowering, 0)),
        to_(place_of(lowering, node.inputs.size())) {}

  std::vector<Box> list() && {
    const Op& op = node_.op;
    if (op.keeps_bytes()) {
      const Index size = element_size(lowering_.type(node_.outputs[0]));
      boxes_.push_back({{0, 0, {size}}, {to_.port, 0, {size}}, {output_.elements()}});
    } else if (const auto* concat = op.as<ops::Concat>()) {
      add_parts(concat->axis);
    } else if (const auto* pack = op.as<ops::Pack>()) {
      add_parts(pack->axis);
    } else if (const auto* unpack = op.as<ops::Unpack>()) {
      add_parts(unpack->axis);
    } else if (op.is<ops::Split>()) {
      add_parts(integers(1)[0]);
    } else if (const auto* pad = op.as<ops::Pad>()) {
      add_padded(pad->mode);
    } else if (op.is<ops::Transpose>()) {
      add_transposed();
    } else if (op.is<ops::Reverse>()) {
      add_reversed();
    } else if (op.is<ops::Fill>()) {
      const bool is_constant = constant_input(lowering_.graph(), node_, 1) != nullptr;
      const Place value{.port = 1, .strides = std::vector<Index>(output_.rank())};
      boxes_.push_back({is_constant ? Place{} : value, to_, output_});
    } else if (op.is<ops::ZerosLike>()) {
      boxes_.push_back({{}, to_, output_});
    } else if (op.is<ops::Dilate>()) {
      add_dilated();
    } else if (moves_batches(op)) {
      add_batch_blocks(op.is<ops::SpaceToBatch>());
    } else if (repeats_input(op)) {
      add_repeated();
    } else {
      add_sliced();
    }
    return std::move(boxes_);
  }

 private:
  [[nodiscard]] std::vector<Index> integers(std::size_t input) const {
    const Value* constant = constant_input(lowering_.graph(), node_, input);
    return constant != nullptr ? read_integers(constant->view()) : std::vector<Index>();
  }

  /// Between a whole and its parts along an axis, which the parts may lack.
  void add_parts(Index given_axis) {
    const bool joins = joins_parts(node_.op);
    const int rank = (joins ? output_ : input_).rank();
    const int axis = resolve_axis(given_axis, rank);
    const std::span<const Port> ports = lowering_.request.ports;
    const std::size_t inputs = node_.inputs.size();
    Index start = 0;
    for (std::size_t port = joins ? 0 : inputs; port < (joins ? inputs : ports.size()); ++port) {
      Shape extents = lowering_.type(ports[port].value).shape;
      Place part = place_of(lowering_, port);
      if (extents.rank() < rank) {
        extents.insert(axis, 1);
        part.strides.insert(part.strides.begin() + axis, 0);
      }
      const Place whole = (joins ? to_ : from_).from(axis, start);
      if (!ports[port].in_place)
        boxes_.push_back({joins ? part : whole, joins ? whole : part, extents});
      start += extents[axis];
    }
  }

  /// The margins of each axis span the axes after it whole, so those are done first.
  void add_padded(ops::PadMode mode) {
    const ops::Margins margins(integers(1), 0);
    const int rank = input_.rank();
    Place inside = to_;
    for (int axis = 0; axis < rank; ++axis) inside = inside.from(axis, margins[axis].before);
    boxes_.push_back({from_, inside, input_});
    Shape done = input_;
    const Index skipped = mode == ops::PadMode::kReflect ? 1 : 0;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const auto [before, after] = margins[axis];
      const auto add_margin = [&](Index start, Index count, Index mirrored) {
        Shape extents = done;
        extents[axis] = count;
        boxes_.push_back(
            {mode == ops::PadMode::kConstant ? Place{} : inside.from(axis, mirrored, -1),
             inside.from(axis, start), extents});
      };
      add_margin(-before, before, before - 1 + skipped);
      add_margin(input_[axis], after, input_[axis] - 1 - skipped);
      inside = inside.from(axis, -before);
      done[axis] = output_[axis];
    }
  }

  /// A box for each place within a block. Zeros first cover all that is padding in any of them.
  [[gnu::cold]] void add_batch_blocks(bool to_batches) {
    const std::vector<Index> block = integers(1);
    const ops::Margins margins(integers(2), 1);
    const Shape& space = to_batches ? input_ : output_;
    const Shape& batches = to_batches ? output_ : input_;
    for (int axis = 1; to_batches && axis <= std::ssize(block); ++axis) {
      Shape extents = output_;
      extents[axis] = ceil_div(margins[axis].before, block[axis - 1]);
      boxes_.push_back({{}, to_, extents});
      extents[axis] = ceil_div(margins[axis].after, block[axis - 1]);
      boxes_.push_back({{}, to_.from(axis, output_[axis] - extents[axis]), extents});
    }
    for (Index place = 0; place < batches[0] / space[0]; ++place) {
      Box box{to_batches ? from_ : to_, (to_batches ? to_ : from_).from(0, place * space[0]),
              space};
      Index rest = place;
      for (int axis = static_cast<int>(block.size()); axis > 0; --axis) {
        const Index size = block[axis - 1];
        const Index offset = rest % size - margins[axis].before;
        const Index first = (size - 1 - offset) / size;
        const Index start = first * size + offset;
        box.extents[axis] = start < space[axis] ? ceil_div(space[axis] - start, size) : 0;
        box.from = box.from.from(axis, start, size);
        box.to = box.to.from(axis, first);
        rest /= size;
      }
      if (!to_batches) std::swap(box.from, box.to);
      boxes_.push_back(box);
    }
  }

  void add_dilated() {
    Place spread = to_;
    for (int axis = 0; const Index dilation : integers(1)) {
      spread = spread.from(axis, 0, input_[axis] > 1 ? dilation : 1);
      ++axis;
    }
    boxes_.push_back({{}, to_, output_});
    boxes_.push_back({from_, spread, input_});
  }

  void add_transposed() {
    const std::vector<Index> order = integers(1);
    const int rank = input_.rank();
    Place from = from_;
    for (int axis = 0; axis < rank; ++axis) {
      from.strides[axis] =
          from_.strides[order.empty() ? rank - 1 - axis : resolve_axis(order[axis], rank)];
    }
    boxes_.push_back({from, to_, output_});
  }

  void add_reversed() {
    Place from = from_;
    for (const Index given : integers(1)) {
      const int axis = resolve_axis(given, input_.rank());
      if (from.strides[axis] > 0) from = from.from(axis, input_[axis] - 1, -1);
    }
    boxes_.push_back({from, to_, output_});
  }

  /// Each axis of the output becomes two: the copies, and the input's own.
  void add_repeated() {
    Box box{.from = {.port = from_.port}, .to = {.port = to_.port}, .extents = {}};
    const auto add_axis = [&](Index extent, Index from, Index to) {
      if (extent == 1) return;
      box.extents.push_back(extent);
      box.from.strides.push_back(from);
      box.to.strides.push_back(to);
    };
    for (int axis = 0; axis < output_.rank(); ++axis) {
      const int own = axis - (output_.rank() - input_.rank());
      const Index extent = own >= 0 ? input_[own] : 1;
      add_axis(output_[axis] / extent, 0, extent * to_.strides[axis]);
      add_axis(extent, own >= 0 ? from_.strides[own] : 0, to_.strides[axis]);
    }
    boxes_.push_back(box);
  }

  void add_sliced() {
    const auto* strided = node_.op.as<ops::StridedSlice>();
    const std::vector<ops::AxisRun> runs =
        strided != nullptr ? strided->runs(input_, integers(1), integers(2), integers(3))
                           : ops::Slice::runs(input_, integers(1), integers(2));
    // The two sides differ in rank, but not in their axes of more than one element.
    Box box{.from = from_, .to = {.port = to_.port}, .extents = {}};
    int output_axis = 0;
    for (int axis = 0; axis < input_.rank(); ++axis) {
      const auto [start, step, count] = runs[axis];
      box.from = box.from.from(axis, start, count > 1 ? step : 0);
      box.extents.push_back(count);
      while (count > 1 && output_[output_axis] == 1) ++output_axis;
      box.to.strides.push_back(count > 1 ? to_.strides[output_axis++] : 0);
    }
    boxes_.push_back(box);
  }

  const Lowering& lowering_;
  const Node& node_;
  const Shape& input_;
  const Shape& output_;
  Place from_;
  Place to_;
  std::vector<Box> boxes_;
};

std::vector<std::byte> fill_of(const Graph& graph, const Node& node) {
  const bool pads = node.op.is<ops::Pad>() || node.op.is<ops::Dilate>();
  const bool has_zeros = node.op.is<ops::ZerosLike>() || node.op.is<ops::SpaceToBatch>();
  if (!pads && !has_zeros && !node.op.is<ops::Fill>()) return {};
  const TensorType element = graph.type(node.outputs[0]).with_shape({});
  std::vector<std::byte> fill(element.bytes());
  if (const Value* given = has_zeros ? nullptr : constant_input(graph, node, pads ? 2 : 1)) {
    std::copy_n(given->constant->data(), fill.size(), fill.begin());
  } else if (element.is_quantized()) {
    const Index zero_point = element.quant.zero_point;
    write_integers(MutableView(element, fill.data()), {&zero_point, 1});
  }
  return fill;
}

}  // namespace

bool is_copy(const Op& op) {
  return op.keeps_bytes() || joins_parts(op) || op.is<ops::Split>() || op.is<ops::Unpack>() ||
         op.is<ops::Pad>() || op.is<ops::Transpose>() || op.is<ops::Slice>() ||
         op.is<ops::StridedSlice>() || op.is<ops::Reverse>() || op.is<ops::Fill>() ||
         op.is<ops::ZerosLike>() || op.is<ops::Dilate>() || repeats_input(op) || moves_batches(op);
}

Refusal copy_refusal(const Graph& graph, const Node& node) {
  if (node.op.keeps_bytes()) return std::nullopt;
  const TensorType& output = graph.type(node.outputs[0]);
  if (output.quant.per_axis) return "it is quantized per axis";
  if (node.op.is<ops::Fill>()) return std::nullopt;
  const Shape& input = graph.type(node.inputs[0]).shape;
  if (repeats_input(node.op) &&
      count_long_axes(input) + count_long_axes(output.shape) > Shape::kMaxRank)
    return "it has too many axes";
  constexpr Index kLargestBlock = 4096;
  if (moves_batches(node.op) &&
      std::max(input[0] / output.shape[0], output.shape[0] / input[0]) > kLargestBlock)
    return "its blocks are too large";
  const bool joins = joins_parts(node.op);
  for (std::size_t i = 1; i < node.inputs.size() && !joins && !repeats_input(node.op); ++i) {
    if (node.inputs[i] != kOmitted && constant_input(graph, node, i) == nullptr) {
      return "its parameters are not constant";
    }
  }
  const TensorType& whole = joins ? output : graph.type(node.inputs[0]);
  const std::vector<ValueId>& parts = joins ? node.inputs : node.outputs;
  const bool keeps_encoding = std::all_of(
      parts.begin(), parts.end(), [&](ValueId id) { return graph.type(id).same_encoding(whole); });
  return keeps_encoding ? Refusal() : "its tensors are quantized differently";
}

std::unique_ptr<const Kernel> make_copy(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  return make_copy_kernel(lowering, "copy", BoxList(lowering, node).list(),
                          fill_of(lowering.graph(), node));
}

}  // namespace neurun::core::cpu
