// Where a window lies, for the kernels that take one output pixel at a time.
#pragma once

#include <algorithm>

#include "backends/cpu/lowering.h"
#include "base/rounding.h"
#include "ops/support/window.h"

namespace neurun::core::cpu {

inline Index input_at(const ops::Sweep& sweep, Index output, Index tap) {
  return output * sweep.stride - sweep.before + tap * sweep.dilation;
}

/// The taps of an output that read no padding.
inline Range taps_reading_inside(const ops::Sweep& sweep, Index output) {
  const Index start = input_at(sweep, output, 0);
  if (start >= 0 && input_at(sweep, output, sweep.taps - 1) < sweep.input) return {0, sweep.taps};
  const auto taps_within = [&](Index distance) {
    return std::min(ceil_div(std::max<Index>(distance, 0), sweep.dilation), sweep.taps);
  };
  return {taps_within(-start), taps_within(sweep.input - start)};
}

}  // namespace neurun::core::cpu
