// Attention's products for many queries. The left side is read an element at a time, at any
// strides.
#pragma once

#include "backends/cpu/simd/attention_parts.h"
#include "backends/cpu/simd/gemm_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// out [rows][vectors] = out * factors + left [rows][steps] . panel [steps][vectors].
struct LaneProduct {
  const float* left;
  Index row_stride;
  Index step_stride;
  Index steps;
  const float* panel;
  float* out;
  const float* factors;  ///< Null starts from zero.
};

template <Index kRows, Index kVectors>
HWY_NOINLINE void multiply_lane_tiles(const LaneProduct& product, Index first, Index end) {
  const Index step_stride = product.step_stride;
  for (; first < end; first += kRows) {
    const auto rows = pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE {
      const float* row = product.left + (first + r) * product.row_stride;
      asm("" : "+r"(row));  // As in row_pointers().
      return row;
    });
    float* out = product.out + first * kVectors * kLanes;
    auto sums =
        pack_of<kRows * kVectors>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
    if (product.factors != nullptr) {
      unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        sums[kI] = load(out + kI * kLanes) * load(product.factors + kI % kVectors * kLanes);
      });
    }
    const float* panel = product.panel;
    const float* last = panel + product.steps * kVectors * kLanes;
    Index at = 0;
    do {
      const auto right =
          pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE { return load(panel + v * kLanes); });
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        const Floats a = splat(rows[kR][at]);
        unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
          sums[kR * kVectors + kV] = hn::MulAdd(a, right[kV], sums[kR * kVectors + kV]);
        });
      });
      at += step_stride;
      panel += kVectors * kLanes;
    } while (panel != last);
    unrolled<kRows * kVectors>([&]<Index kI>()
                                   NEURUN_ALWAYS_INLINE { store(sums[kI], out + kI * kLanes); });
  }
}

/// In tiles of nearly equal height.
template <Index kVectors>
HWY_NOINLINE void multiply_lanes(const LaneProduct& product, Index rows) {
  constexpr Index kMostRows = most_tile_rows(kVectors);
  const Index tiles = (rows + kMostRows - 1) / kMostRows;
  const Index height = (rows + tiles - 1) / tiles;
  const Index tall_rows = (rows - tiles * (height - 1)) * height;
  with_constant<kMostRows>(height, [&]<Index kRows>() NEURUN_ALWAYS_INLINE {
    multiply_lane_tiles<kRows, kVectors>(product, 0, tall_rows);
    if constexpr (kRows > 1) {
      if (tall_rows < rows) multiply_lane_tiles<kRows - 1, kVectors>(product, tall_rows, rows);
    }
  });
}

}  // namespace neurun::core::simd::NEURUN_SIMD
