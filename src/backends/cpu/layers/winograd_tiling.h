#pragma once

#include "backends/cpu/layers/layer.h"
#include "base/rounding.h"

namespace neurun::core::cpu {

/// How Winograd's tiles cover a layer's output.
///
/// Under a dilated window the rows of a tile lie a dilation apart, so a block of rows holds that
/// many tiles for each column of them. A window with more rows than the transform takes is cut into
/// parts, all but the last as tall as a tile. Each part then reads the points of a later block, and
/// their products are summed before the transform back.
struct WinogradTiling {
  WinogradTiling(const Layer& layer, const simd::WinogradKernels& winograd)
      : parts(1 + (layer.y.taps - winograd.y.taps) / winograd.y.outputs),
        block_rows(winograd.y.outputs * layer.y.dilation),
        block_tiles(ceil_div(layer.out.width, winograd.x.outputs) * layer.y.dilation) {}

  static bool fits(const Layer& layer, const simd::WinogradKernels& winograd) {
    const auto [outputs, taps] = winograd.y;
    const bool has_parts = winograd.x.taps == 1 && outputs < taps && taps < layer.y.taps &&
                           (layer.y.taps - taps) % outputs == 0;
    return winograd.x.taps == layer.x.taps && (taps == layer.y.taps || has_parts);
  }

  [[nodiscard]] Index tiles_in(Index rows) const {
    return ceil_div(rows, block_rows) * block_tiles;
  }
  /// Those past a run of tiles whose points it reads too.
  [[nodiscard]] Index extra_tiles() const { return (parts - 1) * block_tiles; }

  Index parts;
  Index block_rows;
  Index block_tiles;
};

}  // namespace neurun::core::cpu
