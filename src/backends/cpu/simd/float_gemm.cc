#include "backends/cpu/simd/gemm_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <Index kRows, Index kVectors>
HWY_INLINE void store_float_tile(const FloatGemm& gemm, Index first,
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

struct FloatTiles {
  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const FloatGemm& gemm, TileRun tiles) {
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      const auto rows = row_pointers<kRows>(gemm.rows, first);
      Pack<Floats, kRows * kVectors> sums;
      unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        const Floats bias = gemm.bias != nullptr
                                ? load(gemm.bias + panel_column<kVectors>(kV, gemm.panel.width))
                                : hn::Zero(kF32);
        unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE { sums[kR * kVectors + kV] = bias; });
      });
      const std::byte* weights = gemm.panel.weights;
      for_each_step(gemm.rows, tiles, [&](Index at) NEURUN_ALWAYS_INLINE {
        Pack<Floats, kVectors> w;
        unrolled<kVectors>([&]<Index kV>()
                               NEURUN_ALWAYS_INLINE { w[kV] = load(weights + kV * kVectorSize); });
        unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
          const Floats a = splat(load_scalar<float>(rows[kR] + at));
          unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
            sums[kR * kVectors + kV] = hn::MulAdd(a, w[kV], sums[kR * kVectors + kV]);
          });
        });

        weights += kVectors * kVectorSize;
      });
      store_float_tile<kRows, kVectors>(gemm, first, sums);
    }
  }
};

void float_gemm(const FloatGemm& gemm) { multiply_panel<FloatTiles>(gemm, kVectorSize); }

/// One column of kRows rows, as dot products along the runs. Returns the next column's weights.
template <Index kRows>
HWY_INLINE const std::byte* dot_rows(const FloatGemm& gemm, Index first, Index column,
                                     const std::byte* weights) {
  const auto rows = row_pointers<kRows>(gemm.rows, first);
  Pack<Floats, kRows> sums;
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE { sums[kR] = hn::Zero(kF32); });
  const Index run = gemm.rows.run;
  for (Index segment = 0; segment < gemm.rows.segment_count; ++segment) {
    for (Index k = 0; k < run; k += kLanes, weights += kVectorSize) {
      const Index at = gemm.rows.segments[segment] + lesser(k, run - kLanes) * kFloatSize;
      const Floats w = load(weights);
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        sums[kR] = hn::MulAdd(load(rows[kR] + at), w, sums[kR]);
      });
    }
  }
  const Floats bias = splat(gemm.bias != nullptr ? gemm.bias[column] : 0);
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    const float result = hn::GetLane(clamp(hn::SumOfLanes(kF32, sums[kR]) + bias, gemm.finish));
    __builtin_memcpy(gemm.out + (first + kR) * gemm.out_stride + column * kFloatSize, &result,
                     sizeof result);
  });
  return weights;
}

template <Index kRows>
HWY_INLINE void dot_columns(const FloatGemm& gemm, Index first) {
  const std::byte* weights = gemm.panel.weights;
  for (Index column = 0; column < gemm.panel.width; ++column) {
    weights = dot_rows<kRows>(gemm, first, column, weights);
  }
}

void narrow_float_gemm(const FloatGemm& gemm) {
  constexpr Index kRows = 8;
  Index first = 0;
  for (; first + kRows <= gemm.rows.count; first += kRows) dot_columns<kRows>(gemm, first);
  for (; first < gemm.rows.count; ++first) dot_columns<1>(gemm, first);
}

}  // namespace

void add_float_gemm(Kernels& kernels) {
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  kernels.most_panel_vectors = kMostPanelVectors;
  kernels.gemm = float_gemm;
  kernels.narrow_gemm = narrow_float_gemm;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
