// Applying a Winograd transform of one line, Transform::apply<axis>(line), to both axes of a tile.
#pragma once

#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {

template <class Transform, WinogradAxis kAxis, Index kLength>
HWY_INLINE auto transform_line(auto read) {
  Pack<decltype(read(0)), kLength> line;
  unrolled<kLength>([&]<Index kI>() NEURUN_ALWAYS_INLINE { line[kI] = read(kI); });
  if constexpr (kAxis.points() == 1) {
    return line;
  } else {
    return Transform::template apply<kAxis>(line);
  }
}

/// Transforms read(y * kWidth + x) down the columns and then along the rows, into write(y, row).
template <class Transform, WinogradAxis kY, WinogradAxis kX, Index kHeight, Index kWidth>
HWY_INLINE void transform_tile(auto read, auto write) {
  using Column = decltype(transform_line<Transform, kY, kHeight>(read));
  constexpr Index kRows = sizeof(Column) / kVectorSize;
  Pack<Column, kWidth> columns;
  unrolled<kWidth>([&]<Index kColumn>() NEURUN_ALWAYS_INLINE {
    const Column column = transform_line<Transform, kY, kHeight>(
        [&](Index y) NEURUN_ALWAYS_INLINE { return read(y * kWidth + kColumn); });
    unrolled<kRows>([&]<Index kI>() NEURUN_ALWAYS_INLINE { columns[kColumn][kI] = column[kI]; });
  });
  unrolled<kRows>([&]<Index kRow>() NEURUN_ALWAYS_INLINE {
    write(kRow, transform_line<Transform, kX, kWidth>(
                    [&](Index x) NEURUN_ALWAYS_INLINE { return columns[x][kRow]; }));
  });
}

/// Stores the points of a tile `stride` apart.
template <class Transform, WinogradAxis kY, WinogradAxis kX, Index kHeight = kY.points(),
          Index kWidth = kX.points()>
HWY_INLINE void transform_to_points(auto read, std::byte* to, Index stride) {
  transform_tile<Transform, kY, kX, kHeight, kWidth>(
      read, [&](Index /*y*/, const auto& row) NEURUN_ALWAYS_INLINE {
        unrolled<kX.points()>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          store(row[kI], to);
          to += stride;
        });
      });
}

/// As WinogradKernels::transform_weights(), for elements that `tag` describes.
template <class Transform, WinogradAxis kY, WinogradAxis kX>
HWY_INLINE void transform_all_weights(auto tag, const std::byte* in, Index size, std::byte* out) {
  for (Index at = 0; at < size; at += kVectorSize) {
    transform_to_points<Transform, kY, kX, kY.taps, kX.taps>(
        [&](Index tap)
            NEURUN_ALWAYS_INLINE { return hn::BitCast(tag, load_bytes(in + tap * size + at)); },
        out + at, size);
  }
}

/// Stores one vector of a tile's outputs as T. `read` takes a point's offset, and `scaled` makes
/// of a sum what the tile's Finish takes.
template <class Transform, WinogradAxis kY, WinogradAxis kX, class T>
HWY_INLINE void transform_from_points(const WinogradTile& tile, std::byte* out, auto read,
                                      auto scaled) {
  transform_tile<Transform, kY, kX, kY.points(), kX.points()>(
      [&](Index point) NEURUN_ALWAYS_INLINE { return read(point * tile.point_stride); },
      [&](Index y, const auto& row) NEURUN_ALWAYS_INLINE {
        if (y >= tile.rows) return;
        store_finished<T, kX.outputs>([&](Index x) NEURUN_ALWAYS_INLINE { return scaled(row[x]); },
                                      [&](Index x) NEURUN_ALWAYS_INLINE {
                                        return out + y * tile.row_stride + x * tile.column_stride;
                                      },
                                      tile.finish, tile.columns);
      });
}

/// Calls transform(the tile, what to add to its pixels) for each of a series.
HWY_INLINE void for_each_input(WinogradInput tile, TileSeries series, auto transform) {
  for (Index i = 0; i < series.count; ++i, tile.out += series.point_step)
    transform(tile, i * series.image_step);
}

HWY_INLINE void for_each_output(WinogradTile tile, TileSeries series, auto transform) {
  for (Index left = series.count; left > 0; --left) {
    transform(tile);
    tile.products += series.point_step;
    tile.out += series.image_step;
  }
}

}  // namespace neurun::core::simd::NEURUN_SIMD
