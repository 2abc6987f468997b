#include "backends/cpu/simd/float_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE Floats add_product(Floats a, Floats w, Floats sums) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  // As an intrinsic, GCC 12 moves an unrolled loop's sums about and then reloads the weights.
  asm("vfmadd231ps %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(w.raw));
  return sums;
#else
  return hn::MulAdd(a, w, sums);
#endif
}

void float_gemm(const FloatGemm& gemm) {
  multiply_panel<FloatTiles<add_product>>(gemm, kVectorSize);
}

template <Index kCount>
HWY_INLINE Floats repeated(const float* values) {
  if constexpr (kCount == 4) return hn::LoadDup128(kF32, values);
  return hn::OddEven(splat(values[kCount - 1]), splat(values[0]));
}

/// A tile of dot products along the runs.
template <Index kRows, Index kColumns>
HWY_NOINLINE void dot_tile(const FloatGemm& gemm, Index first, Index column) {
  const auto rows = row_pointers<kRows>(gemm.rows, first);
  const Index run = gemm.rows.run;
  const Index column_size = gemm.rows.segment_count * ((run + kLanes - 1) / kLanes) * kVectorSize;
  const std::byte* weights = gemm.panel.weights + column * column_size;
  auto sums = pack_of<kRows * kColumns>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
  // A run's last vector reaches back. Its weights there are zeros, which would make NaN of
  // infinity.
  const auto is_repeated = hn::FirstN(kF32, kLanes - run % kLanes);
  for (Index segment = 0; segment < gemm.rows.segment_count; ++segment) {
    const auto add_vector = [&](Index k, auto keep) NEURUN_ALWAYS_INLINE {
      const Index at = gemm.rows.segments[segment] + k * kFloatSize;
      const auto w = pack_of<kColumns>(
          [&](Index c) NEURUN_ALWAYS_INLINE { return load(weights + c * column_size); });
      weights += kVectorSize;
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        const Floats x = keep(load(rows[kR] + at));
        unrolled<kColumns>([&]<Index kC>() NEURUN_ALWAYS_INLINE {
          sums[kR * kColumns + kC] = hn::MulAdd(x, w[kC], sums[kR * kColumns + kC]);
        });
      });
    };
    for (Index k = 0; k + kLanes <= run; k += kLanes) {
      add_vector(k, [](Floats x) NEURUN_ALWAYS_INLINE { return x; });
    }
    if (run % kLanes == 0) continue;
    add_vector(run - kLanes,
               [&](Floats x) NEURUN_ALWAYS_INLINE { return hn::IfThenZeroElse(is_repeated, x); });
  }
  Floats all = fold_lanes(sums, kAdd);
  if (gemm.bias != nullptr) all = all + repeated<kColumns>(gemm.bias + column);
  Pack<float, kLanes> results;
  store(clamp(all, gemm.finish), results.items);
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    __builtin_memcpy(gemm.out + (first + kR) * gemm.out_stride + column * kFloatSize,
                     &results[kR * kColumns], kColumns * kFloatSize);
  });
}

/// Takes as many columns as fill its tiles, and returns the next.
template <Index kColumns>
HWY_INLINE Index dot_columns(const FloatGemm& gemm, Index column) {
  constexpr Index kRows = lesser(8, kLanes / kColumns);
  for (; column + kColumns <= gemm.panel.width; column += kColumns) {
    Index first = 0;
    for (; first + kRows <= gemm.rows.count; first += kRows)
      dot_tile<kRows, kColumns>(gemm, first, column);
    for (; first < gemm.rows.count; ++first) dot_tile<1, kColumns>(gemm, first, column);
  }
  return column;
}

void narrow_float_gemm(const FloatGemm& gemm) {
  dot_columns<1>(gemm, dot_columns<2>(gemm, kLanes < 16 ? 0 : dot_columns<4>(gemm, 0)));
}

}  // namespace

void add_float_gemm(Kernels& kernels) {
  kernels.lanes = kLanes;
  kernels.panel_vectors = kPanelVectors;
  // Without fused multiply-adds, three vectors leave no register for the product.
  kernels.float_panel_vectors = kLanes == 8 ? kMostPanelVectors : kPanelVectors;
  kernels.most_panel_vectors = kMostPanelVectors;
  kernels.gemm = float_gemm;
  kernels.narrow_gemm = narrow_float_gemm;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
