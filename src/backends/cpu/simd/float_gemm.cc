#include "backends/cpu/simd/float_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE Floats add_product(Floats a, Floats w, Floats sums) { return hn::MulAdd(a, w, sums); }

void float_gemm(const FloatGemm& gemm) {
  multiply_panel<FloatTiles<add_product>>(gemm, kVectorSize);
}

/// One column of kRows rows, as dot products along the runs. Returns the next column's weights.
template <Index kRows>
HWY_INLINE const std::byte* dot_rows(const FloatGemm& gemm, Index first, Index column,
                                     const std::byte* weights) {
  const auto rows = row_pointers<kRows>(gemm.rows, first);
  Pack<Floats, kRows> sums;
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE { sums[kR] = hn::Zero(kF32); });
  const Index run = gemm.rows.run;
  // A run's last vector reaches back. Its weights there are zeros, which would make NaN of
  // infinity.
  const auto is_repeated = hn::FirstN(kF32, kLanes - run % kLanes);
  for (Index segment = 0; segment < gemm.rows.segment_count; ++segment) {
    const auto add_vector = [&](Index k, auto keep) NEURUN_ALWAYS_INLINE {
      const Index at = gemm.rows.segments[segment] + k * kFloatSize;
      const Floats w = load(weights);
      weights += kVectorSize;
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        sums[kR] = hn::MulAdd(keep(load(rows[kR] + at)), w, sums[kR]);
      });
    };
    for (Index k = 0; k + kLanes <= run; k += kLanes) {
      add_vector(k, [](Floats x) NEURUN_ALWAYS_INLINE { return x; });
    }
    if (run % kLanes == 0) continue;
    add_vector(run - kLanes,
               [&](Floats x) NEURUN_ALWAYS_INLINE { return hn::IfThenZeroElse(is_repeated, x); });
  }
  const Floats bias = splat(gemm.bias != nullptr ? gemm.bias[column] : 0);
  Pack<float, kLanes> results;
  store(clamp(fold_lanes(sums, kAdd) + bias, gemm.finish), results.items);
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    __builtin_memcpy(gemm.out + (first + kR) * gemm.out_stride + column * kFloatSize, &results[kR],
                     kFloatSize);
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
  constexpr Index kRows = lesser(8, kLanes);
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
