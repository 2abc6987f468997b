#include "backends/cpu/copies/gather.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/copies/boxes.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/support/addresses.h"
#include "ops/tensor/gather.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

/// What the node does, with its batch axes counted from the front.
ops::Gather gather_of(const Lowering& lowering, const Node& node) {
  const int rank = lowering.type(node.inputs[1]).shape.rank();
  if (node.op.is<ops::GatherElements>()) return {rank - 1, rank - 1, true};
  ops::Gather op = *node.op.as<ops::Gather>();
  if (op.batch_dims < 0) op.batch_dims += rank;
  return op;
}

template <class Position>
class GatherKernel final : public Kernel {
 public:
  GatherKernel(const Lowering& lowering, const Node& node)
      : count_(lowering.type(node.inputs[1]).shape.elements()) {
    const TensorType& input = lowering.type(node.inputs[0]);
    const int axis = resolve_axis(gather_of(lowering, node).axis, input.shape.rank());
    const int batch_axes = gather_of(lowering, node).batch_dims;
    outer_ = input.shape.product(0, axis);
    outer_per_batch_ = input.shape.product(batch_axes, axis);
    count_ /= input.shape.product(0, batch_axes);
    extent_ = input.shape[axis];
    counts_back_ = gather_of(lowering, node).counts_back;
    size_ = input.shape.product(axis + 1, input.shape.rank()) * element_size(input);
    if (const Value* table = constant_input(lowering.graph(), node, 0)) {
      // Of a large table, only the rows that are asked for are ever read or decoded.
      constexpr std::size_t kLargeTable = std::size_t{256} << 10U;
      table_ = *table->constant;
      if (table_.size() < kLargeTable || table_.steps() == 0) whole_ = table_.data();
    }
  }

  [[nodiscard]] std::string name() const override { return "gather"; }

  void run(const RunContext& context) const override {
    switch (size_) {
      case 1:
        return copy_chosen<1>(context);
      case 2:
        return copy_chosen<2>(context);
      case 4:
        return copy_chosen<4>(context);
      case 8:
        return copy_chosen<8>(context);
      case 16:
        return copy_chosen<16>(context);
      case 32:
        return copy_chosen<32>(context);
      case 64:
        return copy_chosen<64>(context);
      default:
        return copy_chosen<0>(context);
    }
  }

 private:
  /// A size that the compiler knows needs no call.
  template <Index kSize>
  void copy_chosen(const RunContext& context) const {
    const Index size = kSize != 0 ? kSize : size_;
    const Index extent = extent_;
    const std::byte* from = table_.size() != 0 ? whole_ : context.addresses[0];
    std::byte* to = context.addresses[2];
    for (Index outer = 0; outer < outer_; ++outer) {
      const std::span positions(context.at<const Position>(1) + outer / outer_per_batch_ * count_,
                                count_);
      const auto offset_of = [&](Index position) {
        if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(extent)) [[unlikely]]
          position = ops::index_within(position, extent, counts_back_);
        return (outer * extent + position) * size;
      };
      if (from != nullptr) {
        for (const Index position : positions)
          std::memcpy(std::exchange(to, to + size), from + offset_of(position), size);
        continue;
      }
      for (const Index position : positions) {
        const std::byte* row =
            ByteReader::look_up(table_, offset_of(position), {to, static_cast<std::size_t>(size)});
        if (row != to) std::memcpy(to, row, size);
        to += size;
      }
    }
  }

  /// Of the indexes in one batch.
  Index count_;
  Index outer_;
  Index extent_;
  Index outer_per_batch_;
  bool counts_back_;
  Index size_;
  /// Empty unless the input is constant.
  SharedBytes table_;
  const std::byte* whole_ = nullptr;
};

/// Constant indexes that form a few long runs of equal steps, as those of a pad that wraps around,
/// are slices. Empty for any others.
[[gnu::cold]] std::vector<Box> slices_of_gather(const Lowering& lowering, const Node& node) {
  constexpr std::size_t kMostRuns = 8;
  const Value* given = constant_input(lowering.graph(), node, 1);
  if (given == nullptr || constant_input(lowering.graph(), node, 0) != nullptr ||
      gather_of(lowering, node).batch_dims != 0)
    return {};
  const TensorType& input = lowering.type(node.inputs[0]);
  const int axis = resolve_axis(gather_of(lowering, node).axis, input.shape.rank());
  const Index outer = input.shape.product(0, axis);
  const Index extent = input.shape[axis];
  const Index inner = input.shape.product(axis + 1, input.shape.rank());
  const std::vector<Index> indexes = read_integers(given->view());
  const Index count = std::ssize(indexes);
  if (std::ranges::min(indexes) < 0 || std::ranges::max(indexes) >= extent || outer * count < 64)
    return {};
  const Index size = element_size(input);
  const Place from{0, 0, {extent * inner * size, inner * size, size}};
  const Place to{2, 0, {count * inner * size, inner * size, size}};
  std::vector<Box> boxes;
  for (Index first = 0, end = 1; first < count; first = end++) {
    if (boxes.size() == kMostRuns) return {};
    const auto step_to = [&](Index i) { return i < count ? indexes[i] - indexes[i - 1] : 0; };
    const Index step = step_to(end);
    while (end < count && step_to(end) == step) ++end;
    // A jump is no run, and must not take the start of the next.
    if (end == first + 2 && std::abs(step) > 1) --end;
    boxes.push_back(
        {from.from(1, indexes[first], step), to.from(1, first), {outer, end - first, inner}});
  }
  return boxes;
}

}  // namespace

bool is_gather(const Graph& graph, const Node& node) {
  const auto* by_element = node.op.as<ops::GatherElements>();
  if (by_element == nullptr) return node.op.is<ops::Gather>();
  const Shape& input = graph.type(node.inputs[0]).shape;
  return resolve_axis(by_element->axis, input.rank()) == input.rank() - 1 &&
         std::equal(input.begin(), input.end() - 1, graph.type(node.inputs[1]).shape.begin());
}

Refusal gather_refusal(const Graph& graph, const Node& node) {
  const TensorType& input = graph.type(node.inputs[0]);
  const DType positions = graph.type(node.inputs[1]).dtype;
  if (input.dtype == DType::kString || (positions != DType::kInt32 && positions != DType::kInt64)) {
    return fmt::format("it has no kernel for {} at {} indexes", input.dtype, positions);
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_gather_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (const std::vector<Box> boxes = slices_of_gather(lowering, node); !boxes.empty())
    return make_copy_kernel(lowering, "gather slices", boxes);
  if (lowering.type(node.inputs[1]).dtype == DType::kInt32) {
    return std::make_unique<GatherKernel<std::int32_t>>(lowering, node);
  }
  return std::make_unique<GatherKernel<std::int64_t>>(lowering, node);
}

}  // namespace neurun::core::cpu
