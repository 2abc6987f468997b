#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "tensor/view.h"

namespace neurun::core::ops {

/// A strided selection of a dense tensor's elements, like a NumPy view. It is what lets slicing,
/// transposing, tiling, broadcasting and their relatives share one loop.
class Layout {
 public:
  /// Selected elements at equal distances, counted in elements.
  struct Run {
    std::int64_t start;
    std::int64_t step;
  };

  /// Every element, in order.
  explicit Layout(const Shape& shape);

  /// Keeps `count` indexes of an axis: begin, begin + step, and so on. They must exist.
  Layout& narrow(int axis, std::int64_t begin, std::int64_t count, std::int64_t step = 1);
  /// Makes two axes of one. The second has the extent `inner`, which must divide it.
  Layout& split(int axis, std::int64_t inner);
  /// Inserts an axis along which nothing changes.
  Layout& repeat(int axis, std::int64_t count);
  /// Axis i becomes what was axis order[i].
  Layout& permute(std::span<const int> order);
  Layout& move_to_end(int axis);
  Layout& broadcast_to(const Shape& shape);

  /// The selected elements, in order.
  [[nodiscard]] Layout packed() const;
  [[nodiscard]] std::int64_t elements() const;
  /// The index of each selected element in the tensor.
  [[nodiscard]] std::vector<std::size_t> offsets() const;
  /// Whether it stays inside a tensor of `size` elements.
  [[nodiscard]] bool fits(std::int64_t size) const;

  /// Walks two layouts of the same extents together, in runs that are as long as possible.
  static void for_each_run(const Layout& a, const Layout& b,
                           FunctionRef<void(Run in_a, Run in_b, std::int64_t count)> visit);

  /// The selected elements of a tensor's values.
  template <class T>
  [[nodiscard]] std::vector<T> pick(const std::vector<T>& values) const {
    std::vector<T> picked(static_cast<std::size_t>(elements()));
    transfer(values.data(), *this, picked.data(), packed());
    return picked;
  }
  /// The inverse of pick(), for a layout that selects each element once.
  template <class T>
  [[nodiscard]] std::vector<T> put_back(const std::vector<T>& picked) const {
    std::vector<T> values(picked.size());
    transfer(picked.data(), packed(), values.data(), *this);
    return values;
  }

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };

  template <class T>
  static void transfer(const T* from, const Layout& source, T* to, const Layout& target) {
    for_each_run(source, target, [&](Run read, Run write, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) {
        to[write.start + i * write.step] = from[read.start + i * read.step];
      }
    });
  }

  Axis& at(int axis) { return axes_[static_cast<std::size_t>(axis)]; }

  std::vector<Axis> axes_;
  std::int64_t offset_ = 0;
};

}  // namespace neurun::core::ops
