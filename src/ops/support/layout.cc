#include "ops/support/layout.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace neurun::core::ops {

Layout::Layout(const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes_.push_back({shape[axis], shape.product(axis + 1, shape.rank())});
  }
}

Layout& Layout::narrow(int axis, std::int64_t begin, std::int64_t count, std::int64_t step) {
  Axis& narrowed = at(axis);
  offset_ += begin * narrowed.stride;
  // A step that is never taken may be large enough to overflow.
  narrowed = {count, count > 1 ? narrowed.stride * step : 0};
  return *this;
}

Layout& Layout::split(int axis, std::int64_t inner) {
  const Axis whole = at(axis);
  at(axis) = {whole.extent / inner, whole.stride * inner};
  axes_.insert(axes_.begin() + axis + 1, {inner, whole.stride});
  return *this;
}

Layout& Layout::repeat(int axis, std::int64_t count) {
  axes_.insert(axes_.begin() + axis, {count, 0});
  return *this;
}

Layout& Layout::permute(std::span<const int> order) {
  std::vector<Axis> permuted;
  permuted.reserve(order.size());
  for (const int axis : order) permuted.push_back(at(axis));
  axes_ = std::move(permuted);
  return *this;
}

Layout& Layout::move_to_end(int axis) {
  std::rotate(axes_.begin() + axis, axes_.begin() + axis + 1, axes_.end());
  return *this;
}

Layout& Layout::broadcast_to(const Shape& shape) {
  while (std::ssize(axes_) < shape.rank()) repeat(0, 1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (at(axis).extent == 1) at(axis) = {shape[axis], 0};
  }
  return *this;
}

Layout Layout::packed() const {
  Layout result = *this;
  result.offset_ = 0;
  std::int64_t stride = 1;
  for (std::size_t i = axes_.size(); i-- > 0;) {
    result.axes_[i].stride = stride;
    stride *= axes_[i].extent;
  }
  return result;
}

std::int64_t Layout::elements() const {
  std::int64_t count = 1;
  for (const Axis& axis : axes_) count *= axis.extent;
  return count;
}

std::vector<std::size_t> Layout::offsets() const {
  std::vector<std::size_t> result;
  result.reserve(static_cast<std::size_t>(elements()));
  for_each_run(*this, *this, [&](Run run, Run /*same*/, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      result.push_back(static_cast<std::size_t>(run.start + i * run.step));
    }
  });
  return result;
}

bool Layout::fits(std::int64_t size) const {
  if (elements() == 0) return true;
  std::int64_t lowest = offset_;
  std::int64_t highest = offset_;
  for (const auto [extent, stride] : axes_)
    (stride < 0 ? lowest : highest) += (extent - 1) * stride;
  return lowest >= 0 && highest < size;
}

void Layout::for_each_run(const Layout& a, const Layout& b,
                          FunctionRef<void(Run, Run, std::int64_t)> visit) {
  if (a.elements() == 0) return;
  struct Loop {
    std::int64_t count = 1;
    std::int64_t a_step = 1;
    std::int64_t b_step = 1;
    std::int64_t index = 0;
  };
  // Innermost first. An axis that continues the one inside it only makes that loop longer.
  std::vector<Loop> loops(1);
  for (std::size_t i = a.axes_.size(); i-- > 0;) {
    const Loop next{a.axes_[i].extent, a.axes_[i].stride, b.axes_[i].stride};
    if (next.count == 1) continue;
    Loop& inner = loops.back();
    if (inner.count == 1) {
      inner = next;
    } else if (next.a_step == inner.a_step * inner.count &&
               next.b_step == inner.b_step * inner.count) {
      inner.count *= next.count;
    } else {
      loops.push_back(next);
    }
  }

  Run in_a{a.offset_, loops[0].a_step};
  Run in_b{b.offset_, loops[0].b_step};
  for (std::size_t level = 0; level < loops.size();) {
    visit(in_a, in_b, loops[0].count);
    for (level = 1; level < loops.size(); ++level) {
      Loop& loop = loops[level];
      const bool wraps = ++loop.index == loop.count;
      const std::int64_t move = wraps ? 1 - loop.count : 1;
      in_a.start += move * loop.a_step;
      in_b.start += move * loop.b_step;
      if (!wraps) break;
      loop.index = 0;
    }
  }
}

}  // namespace neurun::core::ops
