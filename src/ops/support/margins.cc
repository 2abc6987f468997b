#include "ops/support/margins.h"

#include <vector>

#include "base/error.h"

namespace neurun::core::ops {

Margins::Margins(const std::vector<std::int64_t>& amounts, int first_axis) {
  for (const std::int64_t amount : amounts) {
    require(amount >= 0 && amount <= Shape::kMaxElements, "a margin of {} is negative or too large",
            amount);
  }
  for (std::size_t i = 0; i < amounts.size() / 2; ++i) {
    pairs_.at(static_cast<std::size_t>(first_axis) + i) = {amounts[2 * i], amounts[2 * i + 1]};
  }
}

Shape Margins::added_to(Shape shape) const {
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] += (*this)[axis].before + (*this)[axis].after;
  return shape;
}

Shape Margins::taken_from(Shape shape) const {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [before, after] = (*this)[axis];
    require(before + after <= shape[axis], "margins of {} and {} do not fit an extent of {}",
            before, after, shape[axis]);
    shape[axis] -= before + after;
  }
  return shape;
}

Layout Margins::inside(const Shape& outer) const {
  const Shape inner = taken_from(outer);
  Layout layout(outer);
  for (int axis = 0; axis < outer.rank(); ++axis)
    layout.narrow(axis, (*this)[axis].before, inner[axis]);
  return layout;
}

}  // namespace neurun::core::ops
