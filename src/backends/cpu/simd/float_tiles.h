// The register tiles of a matrix product whose sums are floats.
#pragma once

#include "backends/cpu/simd/gemm_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {

template <Index kRows, Index kVectors>
HWY_INLINE void store_float_tile(const auto& gemm, Index first,
                                 Pack<Floats, kRows * kVectors>& sums) {
  const Index width = gemm.panel.width;
  const auto offset = [&](Index i, Index stride) NEURUN_ALWAYS_INLINE {
    return i / kVectors * stride + panel_column<kVectors>(i % kVectors, width) * kFloatSize;
  };
  if (gemm.addend != nullptr) {
    const std::byte* addend = gemm.addend + first * gemm.addend_stride;
    unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      sums[kI] = sums[kI] + load(addend + offset(kI, gemm.addend_stride));
    });
  }
  const Floats min = splat(gemm.finish.min);
  const Floats max = splat(gemm.finish.max);
  const Index stride = gemm.out_stride;
  std::byte* out = gemm.out + first * stride;
  unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    const Floats result = clamp(sums[kI], min, max);
    if (kVectors == 1 && width < kLanes) {
      store_part(result, width * kFloatSize, out + kI * stride);
    } else {
      store(result, out + offset(kI, stride));
    }
  });
}

template <Index kRows, Index kVectors>
HWY_INLINE Pack<Floats, kRows * kVectors> initial_float_sums(const FloatGemm& gemm) {
  Pack<Floats, kRows * kVectors> sums;
  unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
    const Floats bias = gemm.bias != nullptr
                            ? load(gemm.bias + panel_column<kVectors>(kV, gemm.panel.width))
                            : hn::Zero(kF32);
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE { sums[kR * kVectors + kV] = bias; });
  });
  return sums;
}

/// kMultiplyAdd takes 4 bytes of a row in every lane, a vector of weights, and the sums.
template <Floats (*kMultiplyAdd)(Floats, Floats, Floats)>
struct FloatTiles {
  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const FloatGemm& gemm, TileRun tiles) {
    const bool streams = turn_to_streaming<kRows>(gemm.rows, tiles);
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      const auto rows = row_pointers<kRows>(gemm.rows, first);
      auto sums = initial_float_sums<kRows, kVectors>(gemm);
      const std::byte* weights = gemm.panel.weights;
      for_each_tile_step<kRows, kVectors>(
          gemm.rows, tiles, rows, weights, sums, [&](Index at) NEURUN_ALWAYS_INLINE {
            if (kRows <= 2 && streams) fetch_stream<kVectors * kVectorSize>(weights);
            Pack<Floats, kVectors> w;
            unrolled<kVectors>(
                [&]<Index kV>() NEURUN_ALWAYS_INLINE { w[kV] = load(weights + kV * kVectorSize); });
            for_each_row<kRows>(
                [&](Index r) NEURUN_ALWAYS_INLINE { return load_scalar<float>(rows[r] + at); },
                [&]<Index kR>(float a) NEURUN_ALWAYS_INLINE {
                  unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
                    sums[kR * kVectors + kV] =
                        kMultiplyAdd(splat(a), w[kV], sums[kR * kVectors + kV]);
                  });
                });
            weights += kVectors * kVectorSize;
          });
      store_float_tile<kRows, kVectors>(gemm, first, sums);
    }
  }
};

}  // namespace neurun::core::simd::NEURUN_SIMD
