// How the register tiles of every 8-bit matrix product start and end.
#pragma once

#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/float_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {

template <Index kRows, Index kVectors>
HWY_INLINE void store_sums(const IntegerGemm& gemm, Index first,
                           const Pack<Ints, kRows * kVectors>& sums) {
  const Index width = gemm.panel.width;
  const Index stride = gemm.out_stride;
  std::byte* out = gemm.out + first * stride;
  unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    std::byte* row = out + kI / kVectors * stride;
    if (kVectors == 1 && width < kLanes) {
      store_part(sums[kI], width * kFloatSize, row);
    } else {
      store(sums[kI], row + panel_column<kVectors>(kI % kVectors, width) * kFloatSize);
    }
  });
}

/// From rows of kLanes bytes, the first `width`.
HWY_NOINLINE inline void copy_short_rows(const std::byte* from, Index rows, Index width,
                                         std::byte* to, Index stride) {
  unrolled<4>([&]<Index kBit>() NEURUN_ALWAYS_INLINE {
    constexpr Index kPiece = 8 >> kBit;
    if (kPiece >= kLanes || (width & kPiece) == 0) return;
    for (Index row = 0; row < rows; ++row)
      __builtin_memcpy(to + row * stride, from + row * kLanes, kPiece);
    from += kPiece;
    to += kPiece;
  });
}

template <Index kRows, Index kVectors>
HWY_INLINE void store_integer_tile(const IntegerGemm& gemm, Index first,
                                   const Pack<Ints, kRows * kVectors>& sums) {
  if (gemm.scales == nullptr) return store_sums<kRows, kVectors>(gemm, first, sums);
  constexpr Index kCount = kRows * kVectors;
  const Index width = gemm.panel.width;
  const auto scales = pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
    return load(gemm.scales + panel_column<kVectors>(v, width));
  });
  if (gemm.float_bias != nullptr) {
    const auto biases = pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
      return load(gemm.float_bias + panel_column<kVectors>(v, width));
    });
    if (gemm.row_scales != nullptr) {
      auto reals = pack_of<kCount>([&](Index i) NEURUN_ALWAYS_INLINE {
        const Floats scale = scales[i % kVectors] * splat(gemm.row_scales[first + i / kVectors]);
        return hn::MulAdd(hn::ConvertTo(kF32, sums[i]), scale, biases[i % kVectors]);
      });
      return store_float_tile<kRows, kVectors>(gemm, first, reals);
    }
    auto reals = pack_of<kCount>([&](Index i) NEURUN_ALWAYS_INLINE {
      return hn::ConvertTo(kF32, sums[i]) * scales[i % kVectors] + biases[i % kVectors];
    });
    return store_float_tile<kRows, kVectors>(gemm, first, reals);
  }
  const auto bytes = requantize_all(
      scale_all(sums, [&](Index i) NEURUN_ALWAYS_INLINE { return scales[i % kVectors]; }),
      gemm.finish);
  const Index stride = gemm.out_stride;
  std::byte* out = gemm.out + first * stride;
  const auto address = [&](Index i) NEURUN_ALWAYS_INLINE {
    return out + i / kVectors * stride + panel_column<kVectors>(i % kVectors, width);
  };
  const auto store_from = [&]<Index kFirst>() NEURUN_ALWAYS_INLINE {
    unrolled<kCount - kFirst>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      store_quarter<kI % 4>(bytes[(kFirst + kI) / 4], address(kFirst + kI));
    });
  };
  if (kVectors == 1 && width < kLanes) {
    Pack<std::byte, (kCount + 3) / 4 * kVectorSize> staged;
    unrolled<(kCount + 3) / 4>(
        [&]<Index kI>() NEURUN_ALWAYS_INLINE { store(bytes[kI], &staged[kI * kVectorSize]); });
    copy_short_rows(staged.items, kRows, width, out, stride);
  } else if (width == kVectors * kLanes && (kVectors == 4 || stride == width)) {
    // Each four vectors of results lie side by side.
    unrolled<kCount / 4>([&]<Index kI>()
                             NEURUN_ALWAYS_INLINE { store(bytes[kI], address(4 * kI)); });
    store_from.template operator()<kCount / 4 * 4>();
  } else if (kVectors == 2 && width == 2 * kLanes) {
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      store_half<kR % 2>(bytes[kR / 2], out + kR * stride);
    });
  } else {
    store_from.template operator()<0>();
  }
}

template <Index kVectors>
HWY_NOINLINE void store_integer_rows(const IntegerGemm& gemm, Index first, Index count,
                                     const std::byte* sums) {
  for (Index row = 0; row < count; ++row, sums += kVectors * kVectorSize) {
    store_integer_tile<1, kVectors>(gemm, first + row,
                                    pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
                                      return load_ints(sums + v * kVectorSize);
                                    }));
  }
}

/// The ending is most of a tile's code, so the heights that seldom occur share one.
template <Index kRows, Index kVectors, Index kMostRows>
HWY_INLINE void end_integer_tile(const IntegerGemm& gemm, Index first,
                                 Pack<Ints, kRows * kVectors>& sums) {
  settle(sums);
  if constexpr (kRows == 1 || kRows >= kMostRows - (kVectors > 1 && kMostRows > 4 ? 1 : 0)) {
    store_integer_tile<kRows, kVectors>(gemm, first, sums);
  } else {
    Pack<std::byte, kRows * kVectors * kVectorSize> staged;
    unrolled<kRows * kVectors>(
        [&]<Index kI>() NEURUN_ALWAYS_INLINE { store(sums[kI], &staged[kI * kVectorSize]); });
    store_integer_rows<kVectors>(gemm, first, kRows, staged.items);
  }
}

template <Index kVectors>
HWY_INLINE Ints column_biases(const IntegerGemm& gemm, Index vector) {
  if (gemm.bias == nullptr) return hn::Zero(kI32);
  return load_ints(gemm.bias + panel_column<kVectors>(vector, gemm.panel.width));
}

template <Index kRows, Index kVectors>
HWY_INLINE void add_row_biases(const IntegerGemm& gemm, Index first,
                               Pack<Ints, kRows * kVectors>& sums) {
  if (gemm.row_bias == nullptr) return;
  const auto bias = [&](Index i) NEURUN_ALWAYS_INLINE {
    return hn::Set(kI32, gemm.row_bias[first + i / kVectors]);
  };
  if (gemm.row_factors != nullptr) {
    unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const Index column = panel_column<kVectors>(kI % kVectors, gemm.panel.width);
      sums[kI] = sums[kI] + bias(kI) * load_ints(gemm.row_factors + column);
    });
  } else {
    unrolled<kRows * kVectors>([&]<Index kI>()
                                   NEURUN_ALWAYS_INLINE { sums[kI] = sums[kI] + bias(kI); });
  }
}

/// IntegerGemmKernels::sum_rows(), for runs of `whole` vectors and a last one. add(totals, vector,
/// is_last) adds the elements that belong to the run.
HWY_INLINE void sum_each_row(const GemmRows& given, Index whole, std::int32_t factor,
                             std::int32_t* sums, auto add) {
  const GemmRows rows = given;  // A copy, which no store can change.
  constexpr Index kRows = 4;
  for (Index first = 0; first < rows.count; first += kRows) {
    Pack<const std::byte*, kRows> starts;
    Pack<Ints, kRows> totals;
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      starts[kR] = row_pointers<1>(rows, lesser(first + kR, rows.count - 1))[0];
      totals[kR] = hn::Zero(kI32);
    });
    const auto add_all = [&](Index at, bool is_last) NEURUN_ALWAYS_INLINE {
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        totals[kR] = add(totals[kR], starts[kR] + at, is_last);
      });
    };
    for (Index segment = 0; segment < rows.segment_count; ++segment) {
      Index at = rows.segments[segment];
      for (Index i = 0; i < whole; ++i, at += kVectorSize) add_all(at, false);
      add_all(at, true);
    }
    store(fold_lanes(totals, kAdd) * hn::Set(kI32, factor), sums + first);
  }
}

}  // namespace neurun::core::simd::NEURUN_SIMD
