// Winograd's F(2,3) and F(4,3) in whole numbers, at the points 0, +-1, +-2 and infinity. The
// weights are not divided, so a tile comes out 4 or 576 times too large, modulo 2^32.
#include "backends/cpu/simd/winograd_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE auto twice(auto x) { return x + x; }
HWY_INLINE auto four_times(auto x) { return hn::ShiftLeft<2>(x); }

struct InputLine {
  template <WinogradAxis kAxis>
  HWY_INLINE static Pack<Shorts, 4> apply(const Pack<Shorts, 4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }

  /// Grows at most tenfold, so that bytes stay within int16 over both axes.
  template <WinogradAxis kAxis>
  HWY_INLINE static Pack<Shorts, 6> apply(const Pack<Shorts, 6>& d) {
    const Shorts even_1 = d[4] - four_times(d[2]);
    const Shorts odd_1 = d[3] - four_times(d[1]);
    const Shorts even_2 = d[4] - d[2];
    const Shorts odd_2 = twice(d[3] - d[1]);
    return {four_times(d[0] - d[2]) + even_2,
            even_1 + odd_1,
            even_1 - odd_1,
            even_2 + odd_2,
            even_2 - odd_2,
            d[5] - d[3] - twice(odd_2)};
  }
};

struct WeightLine {
  /// Grows at most 3 or 12 times.
  template <WinogradAxis kAxis>
  HWY_INLINE static Pack<Shorts, kAxis.points()> apply(const Pack<Shorts, 3>& g) {
    const Shorts ends = g[0] + g[2];
    if constexpr (kAxis.outputs == 2) {
      return {twice(g[0]), ends + g[1], ends - g[1], twice(g[2])};
    } else {
      const Shorts six = hn::Set(kI16, 6);
      const Shorts even_2 = g[0] + four_times(g[2]);
      return {g[0] * six,
              four_times(hn::Neg(ends + g[1])),
              four_times(g[1] - ends),
              even_2 + twice(g[1]),
              even_2 - twice(g[1]),
              g[2] * six};
    }
  }
};

struct OutputLine {
  template <WinogradAxis kAxis>
  HWY_INLINE static Pack<Ints, 2> apply(const Pack<Ints, 4>& m) {
    return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
  }

  template <WinogradAxis kAxis>
  HWY_INLINE static Pack<Ints, 4> apply(const Pack<Ints, 6>& m) {
    const Ints even_1 = m[1] + m[2];
    const Ints odd_1 = m[1] - m[2];
    const Ints even_2 = m[3] + m[4];
    const Ints odd_2 = twice(m[3] - m[4]);
    return {m[0] + even_1 + even_2, odd_1 + odd_2, even_1 + four_times(even_2),
            odd_1 + four_times(odd_2 + m[5])};
  }
};

template <WinogradAxis kAxis>
HWY_INLINE Ints divide_exactly(Ints multiple) {
  if constexpr (kAxis.outputs == 2) return hn::ShiftRight<2>(multiple);
  constexpr std::int32_t kInverseOfNine = 0x38E38E39;  // Modulo 2^32.
  return hn::ShiftRight<6>(multiple * hn::Set(kI32, kInverseOfNine));
}

template <WinogradAxis kAxis>
void transform_integer_weights(const std::byte* in, Index size, std::byte* out) {
  transform_all_weights<WeightLine, kAxis, kAxis>(kI16, in, size, out);
}

template <WinogradAxis kAxis>
void transform_bytes(const WinogradInput& first, const TileSeries& series) {
  for_each_input(first, series, [](const WinogradInput& tile, Index offset) NEURUN_ALWAYS_INLINE {
    const hn::Rebind<std::uint8_t, decltype(kI16)> narrow;
    for (Index next = 0; next < tile.channels; next += 2 * kLanes) {
      const Index at = lesser(next, tile.channels - 2 * kLanes);
      transform_to_points<InputLine, kAxis, kAxis>(
          [&](Index point) NEURUN_ALWAYS_INLINE {
            const auto* from =
                reinterpret_cast<const std::uint8_t*>(tile.pixels[point] + offset + at);
            return hn::PromoteTo(kI16,
                                 hn::Xor(hn::LoadU(narrow, from), hn::Set(narrow, tile.flip)));
          },
          tile.out + 2 * at, tile.point_stride);
    }
  });
}

template <WinogradAxis kAxis>
void transform_sums(const WinogradTile& first, const TileSeries& series) {
  for_each_output(first, series, [](const WinogradTile& tile) NEURUN_ALWAYS_INLINE {
    for (Index next = 0; next < tile.width; next += kLanes) {
      const Index channel = lesser(next, tile.width - kLanes);
      const std::byte* products = tile.products + channel * kFloatSize;
      const Ints bias = load_ints(tile.bias + channel * kFloatSize);
      const Floats scale = load(tile.scales + channel);
      transform_from_points<OutputLine, kAxis, kAxis, std::uint8_t>(
          tile, tile.out + channel,
          [&](Index offset) NEURUN_ALWAYS_INLINE { return load_ints(products + offset); },
          [&](Ints multiple) NEURUN_ALWAYS_INLINE {
            return hn::ConvertTo(kF32, divide_exactly<kAxis>(multiple) + bias) * scale;
          });
    }
  });
}

template <WinogradAxis kAxis, std::int32_t kGrowth, std::int32_t kLostBits>
constexpr WinogradKernels kIntegerWinograd{kAxis,
                                           kAxis,
                                           transform_integer_weights<kAxis>,
                                           transform_bytes<kAxis>,
                                           transform_sums<kAxis>,
                                           INT16_MAX / (kGrowth * kGrowth),
                                           INT32_MAX >> kLostBits};

}  // namespace

void add_integer_winograd(Kernels& kernels) {
  kernels.integer_winograd = {kIntegerWinograd<WinogradAxis{4, 3}, 12, 6>,
                              kIntegerWinograd<WinogradAxis{2, 3}, 3, 2>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
