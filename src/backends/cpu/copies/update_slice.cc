#include "backends/cpu/copies/update_slice.h"

#include <algorithm>
#include <cstring>

#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

class UpdateSliceKernel final : public Kernel {
 public:
  UpdateSliceKernel(const Lowering& lowering, const Node& node)
      : whole_(lowering.type(node.inputs[0]).shape),
        part_(lowering.type(node.inputs[1]).shape),
        strides_(whole_),
        has_wide_starts_(lowering.type(node.inputs[2]).dtype == DType::kInt64),
        run_axis_(whole_.rank() - 1) {
    const Index size = element_size(lowering.type(node.inputs[0]));
    for (int axis = 0; axis < whole_.rank(); ++axis)
      strides_[axis] = whole_.product(axis + 1, whole_.rank()) * size;
    while (run_axis_ > 0 && part_[run_axis_] == whole_[run_axis_]) --run_axis_;
    run_bytes_ = part_[run_axis_] * strides_[run_axis_];
    whole_bytes_ = whole_.elements() * size;
    copy_parts_ = lowering.parts_for(static_cast<double>(whole_bytes_) / 8);
  }

  [[nodiscard]] std::string name() const override { return "update_slice"; }

  void run(const RunContext& context) const override {
    const std::byte* old = context.addresses[0];
    std::byte* out = context.addresses[3];
    if (old != out) {
      context.pool.for_each(copy_parts_, [&](std::size_t part, int /*thread*/) {
        const Range bytes = share_of(whole_bytes_, static_cast<Index>(part), copy_parts_);
        std::memcpy(out + bytes.begin, old + bytes.begin, bytes.size());
      });
    }
    for (int axis = 0; axis < whole_.rank(); ++axis) {
      const Index start = has_wide_starts_ ? context.at<const std::int64_t>(2)[axis]
                                           : context.at<const std::int32_t>(2)[axis];
      out += std::clamp<Index>(start, 0, whole_[axis] - part_[axis]) * strides_[axis];
    }
    write(0, context.addresses[1], out);
  }

 private:
  /// Returns the end of what it has read.
  const std::byte* write(int axis, const std::byte* from, std::byte* to) const {
    if (axis == run_axis_) {
      std::memcpy(to, from, run_bytes_);
      return from + run_bytes_;
    }
    for (Index i = 0; i < part_[axis]; ++i) from = write(axis + 1, from, to + i * strides_[axis]);
    return from;
  }

  Shape whole_;
  Shape part_;
  Shape strides_;
  bool has_wide_starts_;
  /// The update is unbroken from this axis on.
  int run_axis_;
  Index run_bytes_;
  Index whole_bytes_;
  Index copy_parts_;
};

}  // namespace

Refusal update_slice_refusal(const Graph& graph, const Node& node) {
  const TensorType& whole = graph.type(node.inputs[0]);
  const DType starts = graph.type(node.inputs[2]).dtype;
  if (whole.dtype == DType::kString || (starts != DType::kInt32 && starts != DType::kInt64))
    return fmt::format("it has no kernel for {} at {} indexes", whole.dtype, starts);
  if (whole.shape.rank() == 0) return "its input is a scalar";
  if (graph.type(node.inputs[1]).shape.elements() == 0) return "its update is empty";
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_update_slice_kernel(const Lowering& lowering) {
  return std::make_unique<UpdateSliceKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
