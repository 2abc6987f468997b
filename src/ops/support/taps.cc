#include "ops/support/taps.h"

#include <algorithm>

#include "base/rounding.h"

namespace neurun::core::ops {
namespace {

/// The taps [first, last) of one window that are inside the image, along one axis.
struct InsideTaps {
  InsideTaps(const Sweep& sweep, std::int64_t position)
      : origin(position * sweep.stride - sweep.before),
        dilation(sweep.dilation),
        first(ceil_div(std::max<std::int64_t>(-origin, 0), dilation)),
        last(std::min(sweep.taps,
                      ceil_div(std::max<std::int64_t>(sweep.input - origin, 0), dilation))) {}

  [[nodiscard]] bool empty() const { return first >= last; }
  [[nodiscard]] std::int64_t pixel(std::int64_t tap) const { return origin + tap * dilation; }

  std::int64_t origin;
  std::int64_t dilation;
  std::int64_t first;
  std::int64_t last;
};

}  // namespace

Sweeps Sweeps::over(const Shape& image, const Window2D& window, std::int64_t height,
                    std::int64_t width) {
  return {image[0], kFlat, window.y.sweep(image[1], height), window.x.sweep(image[2], width)};
}

void Sweeps::for_each_tap(FunctionRef<void(std::int64_t, std::int64_t, std::int64_t)> visit) const {
  const std::int64_t plane = y.output * x.output;
  const std::int64_t volume = z.output * plane;
  for (std::int64_t position = 0; position < batches * volume; ++position) {
    const std::int64_t batch = position / volume;
    const InsideTaps depth(z, position % volume / plane);
    const InsideTaps rows(y, position % plane / x.output);
    const InsideTaps columns(x, position % x.output);
    if (rows.empty() || columns.empty()) continue;
    for (std::int64_t d = depth.first; d < depth.last; ++d) {
      for (std::int64_t r = rows.first; r < rows.last; ++r) {
        const std::int64_t row = (batch * z.input + depth.pixel(d)) * y.input + rows.pixel(r);
        for (std::int64_t c = columns.first; c < columns.last; ++c) {
          visit(position, row * x.input + columns.pixel(c), (d * y.taps + r) * x.taps + c);
        }
      }
    }
  }
}

}  // namespace neurun::core::ops
