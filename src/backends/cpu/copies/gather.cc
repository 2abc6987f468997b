#include "backends/cpu/copies/gather.h"

#include <cstring>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/tensor/gather.h"

namespace neurun::core::cpu {
namespace {

template <class Position>
class GatherKernel final : public Kernel {
 public:
  GatherKernel(const Lowering& lowering, const Node& node)
      : count_(lowering.type(node.inputs[1]).shape.elements()) {
    const TensorType& input = lowering.type(node.inputs[0]);
    const int axis = resolve_axis(node.op.as<ops::Gather>()->axis, input.shape.rank());
    outer_ = input.shape.product(0, axis);
    extent_ = input.shape[axis];
    lowest_ = node.op.as<ops::Gather>()->counts_back ? -extent_ : 0;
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
      case 4:
        return copy_chosen<4>(context);
      case 8:
        return copy_chosen<8>(context);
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
    const std::span<const Position> positions(context.at<const Position>(1), count_);
    const std::byte* from = table_.size() != 0 ? whole_ : context.addresses[0];
    std::byte* to = context.addresses[2];
    for (Index outer = 0; outer < outer_; ++outer) {
      for (const Index position : positions) {
        require(position >= lowest_ && position < extent,
                "index {} is out of range for an extent of {}", position, extent);
        const Index offset = (outer * extent + position + (position < 0 ? extent : 0)) * size;
        const std::byte* row =
            from != nullptr
                ? from + offset
                : ByteReader::look_up(table_, offset, {to, static_cast<std::size_t>(size)});
        if (row != to) std::memcpy(to, row, size);
        to += size;
      }
    }
  }

  Index count_;
  Index outer_;
  Index extent_;
  Index lowest_;
  Index size_;
  /// Empty unless the input is constant.
  SharedBytes table_;
  const std::byte* whole_ = nullptr;
};

}  // namespace

Refusal gather_refusal(const Graph& graph, const Node& node) {
  const TensorType& input = graph.type(node.inputs[0]);
  const DType positions = graph.type(node.inputs[1]).dtype;
  if (node.op.as<ops::Gather>()->batch_dims != 0) return "it has batch axes";
  if (input.dtype == DType::kString || (positions != DType::kInt32 && positions != DType::kInt64)) {
    return fmt::format("it has no kernel for {} at {} indexes", input.dtype, positions);
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_gather_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (lowering.type(node.inputs[1]).dtype == DType::kInt32) {
    return std::make_unique<GatherKernel<std::int32_t>>(lowering, node);
  }
  return std::make_unique<GatherKernel<std::int64_t>>(lowering, node);
}

}  // namespace neurun::core::cpu
