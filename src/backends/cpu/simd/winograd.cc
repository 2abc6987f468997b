// Toom-Cook convolution at the points 0, a few pairs +-p, and infinity, in that order. The pairs
// let each transform share its even and its odd half between two points.
#include "backends/cpu/simd/winograd_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kMostPairs = 4;

constexpr Index pairs_of(Index points) { return points / 2 - 1; }

/// Chosen for small rounding errors.
constexpr double pair_point(Index points, Index pair) {
  constexpr Pack<double, 2> kOfSix{0.625, 1.5};
  constexpr Pack<double, 3> kOfEight{1, 2, 0.5};
  constexpr Pack<double, 4> kOfTen{1.25, 0.875, 2.25, 0.375};
  if (points == 10) return kOfTen[pair];
  return points == 6 ? kOfSix[pair] : kOfEight[pair];
}

constexpr double power(double base, Index exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

/// The coefficients of the product of (u - p^2) over the pairs other than `skipped`.
constexpr Pack<double, kMostPairs + 1> pair_polynomial(Index points, Index skipped) {
  Pack<double, kMostPairs + 1> c{1};
  for (Index pair = 0; pair < pairs_of(points); ++pair) {
    if (pair == skipped) continue;
    const double square = power(pair_point(points, pair), 2);
    for (Index i = kMostPairs; i >= 0; --i) c[i] = (i > 0 ? c[i - 1] : 0) - square * c[i];
  }
  return c;
}

/// What a tap adds to a point.
constexpr float weight_factor(WinogradAxis axis, Index point, Index tap) {
  const Index points = axis.points();
  if (point == points - 1) return tap == axis.taps - 1 ? 1 : 0;
  if (point == 0) return tap == 0 ? static_cast<float>(1 / pair_polynomial(points, -1)[0]) : 0;
  const Index pair = (point - 1) / 2;
  const double p = pair_point(points, pair) * (point % 2 == 1 ? 1 : -1);
  double others = 0;
  for (Index i = 0; i <= kMostPairs; ++i)
    others += pair_polynomial(points, pair)[i] * power(p, 2 * i);
  return static_cast<float>(power(p, tap) / (2 * p * p * others));
}

/// What an input adds to a pair's positive point, or with a pair of -1 to the point 0.
constexpr double input_factor(Index points, Index pair, Index input) {
  if (pair < 0) return input % 2 == 0 ? pair_polynomial(points, -1)[input / 2] : 0;
  if (input == 0) return 0;
  return pair_polynomial(points, pair)[(input - 1) / 2] *
         power(pair_point(points, pair), input % 2);
}

/// sum + factor * value, where `factor` is a lambda that gives a constant.
HWY_INLINE Floats add_multiple(Floats sum, auto factor, Floats value) {
  constexpr auto kFactor = static_cast<float>(factor());
  if constexpr (kFactor == 0) return sum;
  if constexpr (kFactor == 1) return sum + value;
  if constexpr (kFactor == -1) return sum - value;
  return hn::MulAdd(splat(kFactor), value, sum);
}

/// pair_polynomial() applied to every other input, from `kFirst` on.
template <Index kPoints, Index kSkipped, Index kFirst>
HWY_INLINE Floats apply_polynomial(const Pack<Floats, kPoints>& in) {
  constexpr Index kDegree = pairs_of(kPoints) - (kSkipped < 0 ? 0 : 1);
  Floats sum = in[kFirst + 2 * kDegree];
  unrolled<kDegree>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    sum = add_multiple(
        sum, [] { return pair_polynomial(kPoints, kSkipped)[kI]; }, in[kFirst + 2 * kI]);
  });
  return sum;
}

struct ToPoints {
  template <WinogradAxis kAxis, Index kPoints>
  HWY_INLINE static Pack<Floats, kPoints> apply(const Pack<Floats, kPoints>& in) {
    Pack<Floats, kPoints> out;
    out[0] = apply_polynomial<kPoints, -1, 0>(in);
    out[kPoints - 1] = apply_polynomial<kPoints, -1, 1>(in);
    unrolled<pairs_of(kPoints)>([&]<Index kPair>() NEURUN_ALWAYS_INLINE {
      const Floats odd = apply_polynomial<kPoints, kPair, 1>(in);
      const Floats even = apply_polynomial<kPoints, kPair, 2>(in);
      out[2 * kPair + 1] = add_multiple(even, [] { return pair_point(kPoints, kPair); }, odd);
      out[2 * kPair + 2] = add_multiple(even, [] { return -pair_point(kPoints, kPair); }, odd);
    });
    return out;
  }
};

struct FromPoints {
  template <WinogradAxis kAxis, Index kPoints>
  HWY_INLINE static Pack<Floats, kAxis.outputs> apply(const Pack<Floats, kPoints>& in) {
    Pack<Floats, kAxis.outputs> out;
    unrolled<kAxis.outputs>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      constexpr bool kHasEnd = kI == 0 || kI == kAxis.outputs - 1;
      Floats sum = in[kI == 0 ? 0 : kPoints - 1];
      unrolled<pairs_of(kPoints)>([&]<Index kPair>() NEURUN_ALWAYS_INLINE {
        const auto factor = [] { return power(pair_point(kPoints, kPair), kI); };
        constexpr auto kFactor = static_cast<float>(factor());
        const Floats plus = in[2 * kPair + 1];
        const Floats minus = in[2 * kPair + 2];
        const Floats half = kI % 2 == 0 ? plus + minus : plus - minus;
        sum = kHasEnd || kPair > 0 ? add_multiple(sum, factor, half) : half * splat(kFactor);
      });
      out[kI] = sum;
    });
    return out;
  }
};

struct WeightsToPoints {
  template <WinogradAxis kAxis, Index kTaps>
  HWY_INLINE static Pack<Floats, kAxis.points()> apply(const Pack<Floats, kTaps>& in) {
    Pack<Floats, kAxis.points()> out;
    unrolled<kAxis.points()>([&]<Index kPoint>() NEURUN_ALWAYS_INLINE {
      out[kPoint] = hn::Zero(kF32);
      unrolled<kTaps>([&]<Index kTap>() NEURUN_ALWAYS_INLINE {
        out[kPoint] =
            add_multiple(out[kPoint], [] { return weight_factor(kAxis, kPoint, kTap); }, in[kTap]);
      });
    });
    return out;
  }
};

/// A tap is the first output for an input that is 1 under that tap, and 0 elsewhere.
struct WeightsFromPoints {
  template <WinogradAxis kAxis, Index kPoints>
  HWY_INLINE static Pack<Floats, kAxis.taps> apply(const Pack<Floats, kPoints>& in) {
    Pack<Floats, kAxis.taps> out;
    unrolled<kAxis.taps>([&]<Index kTap>() NEURUN_ALWAYS_INLINE {
      out[kTap] =
          add_multiple(hn::Zero(kF32), [] { return input_factor(kPoints, -1, kTap); }, in[0]);
      unrolled<pairs_of(kPoints)>([&]<Index kPair>() NEURUN_ALWAYS_INLINE {
        const Floats plus = in[2 * kPair + 1];
        const Floats minus = in[2 * kPair + 2];
        out[kTap] = add_multiple(
            out[kTap], [] { return input_factor(kPoints, kPair, kTap); },
            kTap % 2 == 0 ? plus + minus : plus - minus);
      });
    });
    return out;
  }
};

template <WinogradAxis kY, WinogradAxis kX>
void recover_weights(const std::byte* in, Index point_stride, Index size, std::byte* out) {
  for (Index at = 0; at < size; at += kVectorSize) {
    transform_tile<WeightsFromPoints, kY, kX, kY.points(), kX.points()>(
        [&](Index point) NEURUN_ALWAYS_INLINE { return load(in + point * point_stride + at); },
        [&](Index y, const auto& row) NEURUN_ALWAYS_INLINE {
          unrolled<kX.taps>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
            store(row[kI], out + (y * kX.taps + kI) * size + at);
          });
        });
  }
}

template <WinogradAxis kY, WinogradAxis kX>
void transform_weights(const std::byte* in, Index size, std::byte* out) {
  transform_all_weights<WeightsToPoints, kY, kX>(kF32, in, size, out);
}

template <WinogradAxis kY, WinogradAxis kX>
void transform_input(const WinogradInput& first, const TileSeries& series) {
  for_each_input(first, series, [](const WinogradInput& tile, Index offset) NEURUN_ALWAYS_INLINE {
    for (Index next = 0; next < tile.channels; next += kLanes) {
      const Index at = lesser(next, tile.channels - kLanes) * kFloatSize;
      transform_to_points<ToPoints, kY, kX>(
          [&](Index point) NEURUN_ALWAYS_INLINE { return load(tile.pixels[point] + offset + at); },
          tile.out + at, tile.point_stride);
    }
  });
}

template <WinogradAxis kY, WinogradAxis kX>
void transform_output(const WinogradTile& first, const TileSeries& series) {
  for_each_output(first, series, [](const WinogradTile& tile) NEURUN_ALWAYS_INLINE {
    for (Index next = 0; next < tile.width; next += kLanes) {
      const Index at = lesser(next, tile.width - kLanes) * kFloatSize;
      transform_from_points<FromPoints, kY, kX, float>(
          tile, tile.out + at,
          [&](Index offset) NEURUN_ALWAYS_INLINE { return load(tile.products + at + offset); },
          [&](Floats sum) NEURUN_ALWAYS_INLINE { return sum + load(tile.bias + at); });
    }
  });
}

template <WinogradAxis kY, WinogradAxis kX>
constexpr WinogradKernels kWinograd{.y = kY,
                                    .x = kX,
                                    .transform_weights = transform_weights<kY, kX>,
                                    .transform_input = transform_input<kY, kX>,
                                    .transform_output = transform_output<kY, kX>,
                                    .recover_weights = recover_weights<kY, kX>};

}  // namespace

void add_winograd(Kernels& kernels) {
  constexpr WinogradAxis kNone{1, 1};
  constexpr WinogradAxis kTwoOfThree{2, 3};
  constexpr WinogradAxis kFourOfThree{4, 3};
  constexpr WinogradAxis kTwoOfFive{2, 5};
  constexpr WinogradAxis kTwoOfSeven{2, 7};
  kernels.winograd = {kWinograd<kFourOfThree, kFourOfThree>, kWinograd<kTwoOfThree, kTwoOfThree>,
                      kWinograd<kTwoOfFive, kTwoOfFive>,     kWinograd<kNone, kFourOfThree>,
                      kWinograd<kFourOfThree, kNone>,        kWinograd<kNone, kTwoOfSeven>,
                      kWinograd<kTwoOfSeven, kNone>};
  kernels.line_winograd = {
      kWinograd<WinogradAxis{5, 2}, kNone>, kWinograd<WinogradAxis{6, 3}, kNone>,
      kWinograd<WinogradAxis{4, 5}, kNone>, kWinograd<WinogradAxis{6, 5}, kNone>,
      kWinograd<WinogradAxis{5, 6}, kNone>, kWinograd<WinogradAxis{4, 7}, kNone>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
