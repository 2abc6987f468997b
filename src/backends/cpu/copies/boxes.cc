#include "backends/cpu/copies/boxes.h"

#include <algorithm>

#include "backends/cpu/copy_runs.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

struct CopyAxis {
  Index extent;
  Index from;
  Index to;
};

/// A box as few and as long runs as can be.
struct Copy {
  std::size_t from_port;
  Index from_offset;
  std::size_t to_port;
  Index to_offset;
  Index run;
  /// Outermost first; at least two.
  std::vector<CopyAxis> axes{};
  /// Whether the last two axes are a matrix of 1, 2, 4 or 8-byte elements to be transposed.
  bool transposes = false;
  Index parts = 1;
};

constexpr Index kFillBytes = 4096;

Copy simplify(const Box& box, Index element_size) {
  const bool fills = box.from.port == Place::kFill;
  Copy copy{box.from.port, box.from.offset, box.to.port, box.to.offset, element_size};
  std::vector<CopyAxis>& axes = copy.axes;
  for (int i = 0; i < box.extents.rank(); ++i) {
    const CopyAxis axis{box.extents[i], fills ? 0 : box.from.strides[i], box.to.strides[i]};
    if (axis.extent == 1) continue;
    if (!axes.empty() && axes.back().from == axis.from * axis.extent &&
        axes.back().to == axis.to * axis.extent) {
      axes.back() = {axes.back().extent * axis.extent, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }
  if (!axes.empty() && axes.back().to == copy.run && (fills || axes.back().from == copy.run)) {
    copy.run *= axes.back().extent;
    axes.pop_back();
  }
  const auto along_source = std::find_if(
      axes.begin(), axes.end(), [&](const CopyAxis& axis) { return axis.from == copy.run; });
  copy.transposes = 8 % copy.run == 0 && along_source != axes.end() && axes.back().to == copy.run;
  if (copy.transposes) std::rotate(along_source, along_source + 1, axes.end() - 1);
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  return copy;
}

class CopyKernel final : public Kernel {
 public:
  CopyKernel(const Lowering& lowering, std::string name, std::span<const Box> boxes,
             std::span<const std::byte> fill)
      : name_(std::move(name)), kernels_(lowering.kernels.widest()) {
    const Index size = element_size(lowering.type(lowering.request.ports.back().value));
    for (const Box& box : boxes) {
      const Index elements = box.extents.elements();
      if (elements == 0) continue;
      Copy& copy = copies_.emplace_back(simplify(box, size));
      const auto bytes = static_cast<double>(elements * size);
      copy.parts =
          std::min(copy.axes[0].extent,
                   lowering.parts_for(bytes / 12 + 2 * bytes / static_cast<double>(copy.run)));
      while (copy.from_port == Place::kFill && std::ssize(fill_) < std::min(copy.run, kFillBytes)) {
        fill_.insert(fill_.end(), fill.begin(), fill.end());
      }
    }
  }

  [[nodiscard]] std::string name() const override { return name_; }

  void run(const RunContext& context) const override {
    for (const Copy& copy : copies_) {
      const std::byte* from = copy.from_port == Place::kFill
                                  ? fill_.data()
                                  : context.addresses[copy.from_port] + copy.from_offset;
      std::byte* to = context.addresses[copy.to_port] + copy.to_offset;
      context.pool.for_each(copy.parts, [&](std::size_t part, int /*thread*/) {
        const CopyAxis& outer = copy.axes[0];
        const Range range = share_of(outer.extent, static_cast<Index>(part), copy.parts);
        copy_axis(copy, 0, range.size(), from + range.begin * outer.from,
                  to + range.begin * outer.to);
      });
    }
  }

 private:
  void copy_axis(const Copy& copy, std::size_t index, Index count, const std::byte* from,
                 std::byte* to) const {
    const CopyAxis& axis = copy.axes[index];
    const CopyAxis& next = copy.axes[index + 1];
    const bool is_matrix = index + 2 == copy.axes.size();
    if (is_matrix && copy.transposes) {
      transpose_loop(kernels_, copy.run)(from, next.from, next.extent, count, to, axis.to);
      return;
    }
    // A call for a few small runs costs more than they do, so those go along the longer axis.
    if (is_matrix && next.extent <= 8 && copy.run <= 256 && count > next.extent) {
      const Index rows = std::min<Index>(128, 8192 / (next.extent * copy.run));
      for (Index first = 0; first < count; first += rows) {
        for (Index i = 0; i < next.extent; ++i) {
          copy_runs({from + first * axis.from + i * next.from, axis.from},
                    {to + first * axis.to + i * next.to, axis.to}, std::min(rows, count - first),
                    copy.run);
        }
      }
      return;
    }
    const Index piece = copy.from_port == Place::kFill ? kFillBytes : copy.run;
    for (Index i = 0; i < count; ++i) {
      if (!is_matrix) {
        copy_axis(copy, index + 1, next.extent, from + i * axis.from, to + i * axis.to);
        continue;
      }
      for (Index done = 0; done < copy.run; done += piece) {
        copy_runs({from + i * axis.from, next.from}, {to + i * axis.to + done, next.to},
                  next.extent, std::min(piece, copy.run - done));
      }
    }
  }

  std::string name_;
  const simd::Kernels& kernels_;
  std::vector<Copy> copies_;
  std::vector<std::byte> fill_;
};

}  // namespace

Place Place::from(int axis, Index start, Index step) const {
  Place part = *this;
  part.offset += start * strides[axis];
  part.strides[axis] *= step;
  return part;
}

Place place_of(const Lowering& lowering, std::size_t port) {
  const Port& given = lowering.request.ports[port];
  const TensorType& type = lowering.type(given.value);
  const int rank = type.shape.rank();
  Place place{.port = port, .strides = std::vector<Index>(rank)};
  Index stride = element_size(type);
  for (int axis = rank - 1; axis >= 0; --axis) {
    place.strides[axis] = stride;
    stride *= axis == rank - 1 ? given.pitch : type.shape[axis];
  }
  return place;
}

std::unique_ptr<const Kernel> make_copy_kernel(const Lowering& lowering, std::string name,
                                               std::span<const Box> boxes,
                                               std::span<const std::byte> fill) {
  return std::make_unique<CopyKernel>(lowering, std::move(name), boxes, fill);
}

}  // namespace neurun::core::cpu
