#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/float_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kGroup = kHasDotProduct ? 4 : 2;
/// A group of converted inputs fills one lane.
constexpr Index kGroupSize = 4;

/// A vector of groups of int8 weights, as add_group_products() takes them.
HWY_INLINE Ints load_weight_groups(const std::byte* from) {
  if constexpr (kHasDotProduct) {
    return hn::BitCast(kI32, load_bytes(from));
  } else {
    const hn::Rebind<std::int8_t, decltype(kI16)> narrow;
    return hn::BitCast(
        kI32, hn::PromoteTo(kI16, hn::LoadU(narrow, reinterpret_cast<const std::int8_t*>(from))));
  }
}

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
HWY_NOINLINE void copy_short_rows(const std::byte* from, Index rows, Index width, std::byte* to,
                                  Index stride) {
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
  } else {
    store_from.template operator()<0>();
  }
}

template <Index kRows, Index kVectors>
HWY_INLINE Pack<Ints, kRows * kVectors> initial_sums(const IntegerGemm& gemm, Index first) {
  Pack<Ints, kRows * kVectors> sums;
  unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
    const Ints bias =
        gemm.bias != nullptr
            ? hn::LoadU(kI32, gemm.bias + panel_column<kVectors>(kV, gemm.panel.width))
            : hn::Zero(kI32);
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE { sums[kR * kVectors + kV] = bias; });
  });
  if (gemm.row_factors != nullptr) {
    unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const Index column = panel_column<kVectors>(kI % kVectors, gemm.panel.width);
      sums[kI] = sums[kI] + hn::Set(kI32, gemm.row_bias[first + kI / kVectors]) *
                                load_ints(gemm.row_factors + column);
    });
  } else if (gemm.row_bias != nullptr) {
    unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      sums[kI] = sums[kI] + hn::Set(kI32, gemm.row_bias[first + kI / kVectors]);
    });
  }
  return sums;
}

constexpr Index kWeightsSize = kLanes * kGroup;

template <bool kShorts>
struct IntegerTiles {
  static constexpr Index kSize = kShorts ? kVectorSize : kWeightsSize;

  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const IntegerGemm& gemm, TileRun tiles) {
    const bool streams = turn_to_streaming<kRows>(gemm.rows, tiles);
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      const auto rows = row_pointers<kRows>(gemm.rows, first);
      Pack<Ints, kRows * kVectors> sums;
      if constexpr (kShorts) {
        unrolled<kRows * kVectors>([&]<Index kI>()
                                       NEURUN_ALWAYS_INLINE { sums[kI] = hn::Zero(kI32); });
      } else {
        sums = initial_sums<kRows, kVectors>(gemm, first);
      }
      const std::byte* weights = gemm.panel.weights;
      for_each_step(gemm.rows, tiles, [&](Index at) NEURUN_ALWAYS_INLINE {
        if (kRows <= 2 && streams) fetch_stream<kVectors * kSize>(weights);
        Pack<Ints, kVectors> w;
        unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
          w[kV] =
              kShorts ? load_ints(weights + kV * kSize) : load_weight_groups(weights + kV * kSize);
        });
        unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
          const Ints a = hn::Set(kI32, load_scalar<std::int32_t>(rows[kR] + at));
          unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
            Ints& sum = sums[kR * kVectors + kV];
            sum = kShorts ? add_pair_products(sum, a, w[kV]) : add_group_products(sum, a, w[kV]);
          });
        });
        weights += kVectors * kSize;
      });
      settle(sums);
      if constexpr (kShorts) {
        store_sums<kRows, kVectors>(gemm, first, sums);
      } else {
        store_integer_tile<kRows, kVectors>(gemm, first, sums);
      }
    }
  }
};

template <bool kShorts>
void integer_gemm(const IntegerGemm& gemm) {
  multiply_panel<IntegerTiles<kShorts>>(gemm, IntegerTiles<kShorts>::kSize);
}

void convert_inputs(const std::byte* in, Index count, std::uint8_t flip, std::byte* out) {
  constexpr Index kElementSize = kGroupSize / kGroup;
  constexpr Index kStep = kVectorSize / kElementSize;
  if (count < kStep) {
    for (Index i = 0; i < count; ++i) {
      const auto converted = static_cast<std::uint16_t>(static_cast<std::uint8_t>(in[i]) ^ flip);
      __builtin_memcpy(out + i * kElementSize, &converted, kElementSize);
    }
    return;
  }
  const auto convert = [&](Index at) NEURUN_ALWAYS_INLINE {
    const hn::CappedTag<std::uint8_t, kStep> tag;
    const auto bytes =
        hn::Xor(hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(in + at)), hn::Set(tag, flip));
    [&](auto narrow) NEURUN_ALWAYS_INLINE {
      if constexpr (sizeof narrow == kVectorSize && kHasDotProduct) {
        store(narrow, out + at);
      } else {
        store(hn::BitCast(kU8, hn::PromoteTo(kI16, narrow)), out + at * kElementSize);
      }
    }(bytes);
  };
  for (Index at = 0; at + kStep < count; at += kStep) convert(at);
  convert(count - kStep);
}

void sum_rows(const GemmRows& given, std::int32_t factor, std::int32_t* sums) {
  const GemmRows rows = given;  // A copy, which no store can change.
  constexpr Index kStep = kLanes * kGroup;
  Pack<std::byte, 2 * kStep> ones{};
  for (Index i = 0; i < kStep; ++i) ones[i] = std::byte{1};
  const Index whole = (rows.run - 1) / kStep;
  const Ints all = load_weight_groups(ones.items);
  const Ints rest = load_weight_groups(ones.items + (whole + 1) * kStep - rows.run);
  constexpr Index kRows = 4;
  for (Index first = 0; first < rows.count; first += kRows) {
    Pack<const std::byte*, kRows> starts;
    Pack<Ints, kRows> totals;
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      starts[kR] = row_pointers<1>(rows, lesser(first + kR, rows.count - 1))[0];
      totals[kR] = hn::Zero(kI32);
    });
    const auto add = [&](Index at, Ints weights) NEURUN_ALWAYS_INLINE {
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        totals[kR] = add_group_products(totals[kR], load_ints(starts[kR] + at), weights);
      });
    };
    for (Index segment = 0; segment < rows.segment_count; ++segment) {
      Index at = rows.segments[segment];
      for (Index i = 0; i < whole; ++i, at += kVectorSize) add(at, all);
      add(at, rest);
    }
    store(fold_lanes(totals, kAdd) * hn::Set(kI32, factor), sums + first);
  }
}

}  // namespace

void add_integer_gemm(Kernels& kernels) {
  kernels.integer = {.group = kGroup,
                     .element_size = kGroupSize / kGroup,
                     .is_signed = kHasDotProduct && HWY_ARCH_ARM != 0,
                     .convert = convert_inputs,
                     .sum_rows = sum_rows,
                     .multiply = integer_gemm<false>};
  kernels.multiply_shorts = integer_gemm<true>;
  // Arm has no instruction for pairs of int16, and takes four.
  constexpr Index kCostBesideDotProducts = HWY_ARCH_ARM != 0 ? 8 : 2;
  kernels.cost_of_shorts = kHasDotProduct ? kCostBesideDotProducts : 1;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
