#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/context.h"
#include "ops/support/layout.h"

namespace neurun::core::ops {

/// What to add to, or take from, the two ends of some consecutive axes.
class Margins {
 public:
  struct Pair {
    std::int64_t before = 0;
    std::int64_t after = 0;
  };

  Margins() = default;
  /// `amounts` holds a pair for each axis from `first_axis` on. Throws if one is out of range.
  Margins(const std::vector<std::int64_t>& amounts, int first_axis);

  [[nodiscard]] Pair operator[](int axis) const {
    return pairs_.at(static_cast<std::size_t>(axis));
  }

  [[nodiscard]] Shape added_to(Shape shape) const;
  /// Throws if they are more than there is.
  [[nodiscard]] Shape taken_from(Shape shape) const;
  /// The part of a tensor that lies within the margins.
  [[nodiscard]] Layout inside(const Shape& outer) const;

 private:
  std::array<Pair, Shape::kMaxRank> pairs_{};
};

}  // namespace neurun::core::ops
