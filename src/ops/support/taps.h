#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "ops/support/window.h"
#include "tensor/shape.h"

namespace neurun::core::ops {

/// The sweeps of a window over images or volumes. Pixels and positions count across batches.
struct Sweeps {
  static constexpr Sweep kFlat{1, 1, 1, 1, 1, 0, 0};

  std::int64_t batches;
  Sweep z;
  Sweep y;
  Sweep x;

  /// For an image [N,H,W,C].
  static Sweeps over(const Shape& image, const Window2D& window, std::int64_t height,
                     std::int64_t width);

  [[nodiscard]] std::int64_t taps() const { return z.taps * y.taps * x.taps; }

  /// Visits each tap that is inside the image, window by window. Padding costs no time.
  void for_each_tap(
      FunctionRef<void(std::int64_t position, std::int64_t pixel, std::int64_t tap)> visit) const;
};

}  // namespace neurun::core::ops
