#include "backends/cpu/simd/integer_tiles.h"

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

template <bool kShorts>
struct IntegerTiles {
  static constexpr Index kSize = kShorts ? kVectorSize : kLanes * kGroup;
  static constexpr bool kTakesPairs = kShorts || !kHasDotProduct;

  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const IntegerGemm& gemm, TileRun tiles) {
    const bool streams = turn_to_streaming<kRows>(gemm.rows, tiles);
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      const auto rows = row_pointers<kRows>(gemm.rows, first);
      auto sums = pack_of<kRows * kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
        return kShorts ? hn::Zero(kI32) : column_biases<kVectors>(gemm, i % kVectors);
      });
      if constexpr (!kShorts) add_row_biases<kRows, kVectors>(gemm, first, sums);
      const std::byte* weights = gemm.panel.weights;
      const auto step = [&](Index at) NEURUN_ALWAYS_INLINE {
        if (kRows <= 2 && streams) fetch_stream<kVectors * kSize>(weights);
        const auto w = pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
          const std::byte* from = weights + v * kSize;
          return lane_weights<kTakesPairs>(kShorts ? load_ints(from) : load_weight_groups(from));
        });
        for_each_row<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return load_lane(rows[r] + at); },
                            [&]<Index kR>(Lane a) NEURUN_ALWAYS_INLINE {
                              unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
                                Ints& sum = sums[kR * kVectors + kV];
                                sum = add_lane_products<kTakesPairs>(sum, a, w[kV]);
                              });
                            });
        weights += kVectors * kSize;
      };
      if constexpr (HWY_ARCH_ARM != 0 && !kTakesPairs) {
        for_each_tile_step<kRows, kVectors>(gemm.rows, tiles, rows, weights, sums, step);
      } else {
        // A step of pairs is twice as long as one of floats.
        constexpr bool kUnrolls =
            kLanes == 8 && kTakesPairs && kVectors == 2 && unrolling_for(kRows, kVectors) > 1;
        for_each_step<kUnrolls ? greater(4 / kRows, 2) : 1>(gemm.rows, tiles, step);
      }
      if constexpr (kShorts) {
        settle(sums);
        store_sums<kRows, kVectors>(gemm, first, sums);
      } else {
        end_integer_tile<kRows, kVectors, most_tile_rows(kVectors)>(gemm, first, sums);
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

void sum_rows(const GemmRows& rows, std::int32_t factor, std::int32_t* sums) {
  constexpr Index kStep = kLanes * kGroup;
  Pack<std::byte, 2 * kStep> ones{};
  for (Index i = 0; i < kStep; ++i) ones[i] = std::byte{1};
  const Index whole = (rows.run - 1) / kStep;
  const Ints all = load_weight_groups(ones.items);
  const Ints rest = load_weight_groups(ones.items + (whole + 1) * kStep - rows.run);
  sum_each_row(rows, whole, factor, sums,
               [&](Ints totals, const std::byte* from, bool is_last) NEURUN_ALWAYS_INLINE {
                 return add_group_products(totals, load_ints(from), is_last ? rest : all);
               });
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
  // Arm takes two slow instructions for pairs of int16.
  constexpr Index kCostBesideDotProducts = HWY_ARCH_ARM != 0 ? 8 : 2;
  kernels.cost_of_shorts = kHasDotProduct ? kCostBesideDotProducts : 1;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
