// More functions as in functions.h, which only the elementwise loops have.
#pragma once

#include "backends/cpu/simd/functions.h"

namespace neurun::core::simd::NEURUN_SIMD {

// NOLINTBEGIN(modernize-use-std-numbers): fitted coefficients and parts only resemble those.

HWY_INLINE Floats sign_bit_of(Floats x) { return hn::And(x, splat(-0.0F)); }

/// `usual`, but in the lanes that are not `is_usual`, the C library's function(a, b).
HWY_INLINE Floats unless_unusual(hn::Mask<decltype(kF32)> is_usual, Floats usual, Floats a,
                                 Floats b, auto function) {
  if (hn::AllTrue(kF32, is_usual)) return usual;
  Pack<float, kLanes> results;
  Pack<float, kLanes> others;
  store(a, results.items);
  store(b, others.items);
  for (Index i = 0; i < kLanes; ++i) results[i] = function(results[i], others[i]);
  return hn::IfThenElse(is_usual, usual, load(results.items));
}

/// x - turns * pi, in steps that are exact up to kLargestAngle.
inline constexpr float kLargestAngle = HWY_NATIVE_FMA ? 0x1p18F : 0x1p13F;
HWY_INLINE Floats less_half_turns(Floats x, Floats turns) {
  const auto subtract = [&](auto... parts) NEURUN_ALWAYS_INLINE {
    ((x = hn::NegMulAdd(turns, splat(parts), x)), ...);
    return x;
  };
  if constexpr (HWY_NATIVE_FMA) return subtract(0x1.921fb6p1F, -0x1.777a5cp-24F, -0x1.ee59dap-49F);
  return subtract(0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4p-33F, 0x1.84698ap-47F);
}

template <bool kIsCosine>
HWY_INLINE Floats sinusoid(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats shifter = splat(0x1.8p23F);  // Adding it rounds to a whole number.
  const Floats phase = splat(kIsCosine ? 0.5F : 0);
  const Floats shifted = hn::MulAdd(a, splat(0.318309886F), phase) + shifter;
  const Floats r = less_half_turns(a, shifted - shifter - phase);
  const Floats z = r * r;
  const Floats sine = hn::MulAdd(
      r * z, polynomial(z, 2.60357069e-06F, -0.000198088484F, 0.00833305996F, -0.166666597F), r);
  const Floats if_odd = hn::BitCast(kF32, hn::ShiftLeft<31>(hn::BitCast(kI32, shifted)));
  return unless_unusual(a < splat(kLargestAngle),
                        hn::Xor(sine, kIsCosine ? if_odd : hn::Xor(if_odd, sign_bit_of(x))), x, x,
                        [](float angle, float) NEURUN_ALWAYS_INLINE {
                          return kIsCosine ? __builtin_cosf(angle) : __builtin_sinf(angle);
                        });
}

HWY_INLINE Floats arctangent(Floats x) {
  const Floats a = hn::Abs(x);
  const auto is_large = a > splat(1);
  const Floats r = hn::IfThenElse(is_large, splat(1) / a, a);
  const Floats z = r * r;
  const Floats angle =
      hn::MulAdd(r * z,
                 polynomial(z, 0.00297454325F, -0.016580997F, 0.0435532406F, -0.07580553F,
                            0.106789291F, -0.142142057F, 0.199941367F, -0.333331674F),
                 r);
  return hn::CopySign(hn::IfThenElse(is_large, splat(1.57079633F) - angle, angle), x);
}

HWY_INLINE Floats arcsine(Floats x) {
  return arctangent(x / hn::Sqrt((splat(1) - x) * (splat(1) + x)));
}

HWY_INLINE Floats arccosine(Floats x) {
  return arctangent(hn::Sqrt((splat(1) - x) / (splat(1) + x))) * splat(2);
}

/// function(a, b) in double precision.
HWY_INLINE Floats in_doubles(Floats a, Floats b, auto function) {
  const hn::Half<decltype(kF32)> half;
  const auto of = [&](auto x, auto y) NEURUN_ALWAYS_INLINE {
    return hn::DemoteTo(half, function(hn::PromoteTo(kF64, x), hn::PromoteTo(kF64, y)));
  };
  return hn::Combine(kF32, of(hn::UpperHalf(half, a), hn::UpperHalf(half, b)),
                     of(hn::LowerHalf(half, a), hn::LowerHalf(half, b)));
}

/// A quotient of floats could round up to a whole number.
HWY_INLINE Floats floored_quotient(Floats a, Floats b) {
  return in_doubles(a, b,
                    [](Doubles x, Doubles y) NEURUN_ALWAYS_INLINE { return hn::Floor(x / y); });
}

/// The product is exact while the quotient has at most 28 bits.
HWY_INLINE Floats floored_remainder(Floats a, Floats b) {
  const Floats usual = in_doubles(
      a, b, [](Doubles x, Doubles y) NEURUN_ALWAYS_INLINE { return x - hn::Floor(x / y) * y; });
  const auto is_usual =
      hn::And(hn::Abs(a) * splat(0x1p-28F) < hn::Abs(b), hn::Abs(b) < splat(kInfinity));
  return unless_unusual(is_usual, usual, a, b, [](double x, double y) NEURUN_ALWAYS_INLINE {
    const double rest = __builtin_fmod(x, y);
    return static_cast<float>(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
  });
}

/// Beyond 1, the polynomial is the logarithm of what is missing to 1.
HWY_INLINE Floats error_function(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats near =
      hn::MulAdd(x,
                 polynomial(x * x, 7.8891193e-05F, -0.000802084105F, 0.00518953521F, -0.0268544443F,
                            0.112836003F, -0.37612626F, 0.128379166F),
                 x);
  const Floats missing = exp_in_range(polynomial(hn::Min(a, splat(4)) - splat(1), 0.0001855749F,
                                                 -0.00182616641F, 0.00989089627F, -0.0415006913F,
                                                 -0.84311831F, -2.6389668F, -1.84960556F));
  return hn::IfThenElse(a > splat(1), hn::CopySign(splat(1) - missing, x), near);
}

/// expm1_of_negative() holds as far as its power of two is finite.
HWY_INLINE Floats exponential_less_one(Floats x) {
  return hn::IfThenElse(x > splat(80), exponential(x), expm1_of_negative(x));
}

/// What the sum loses to rounding comes back through the logarithm's slope.
HWY_INLINE Floats logarithm_of_one_plus(Floats x) {
  const Floats sum = x + splat(1);
  const Floats lost = (x - (sum - splat(1))) / sum;
  return logarithm(sum) + hn::IfThenZeroElse(hn::IsNaN(lost), lost);
}

HWY_INLINE Floats softplus(Floats x) {
  return at_least(x, 0) + logarithm_of_one_plus(exp_of_negative(hn::Neg(hn::Abs(x))));
}

/// Zero and NaN stay.
HWY_INLINE Floats sign_of(Floats x) {
  return hn::IfThenElse(hn::Abs(x) > hn::Zero(kF32), hn::CopySign(splat(1), x), x);
}

/// For a positive base. The result's logarithm needs more digits than a float has.
HWY_INLINE Floats positive_power(Floats base, Floats exponent) {
  const SplitFloat split(base);
  const hn::Half<decltype(kF32)> half;
  Pack<hn::Vec<decltype(half)>, 2> heads;
  Pack<hn::Vec<decltype(half)>, 2> tails;
  unrolled<2>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    const auto wide = [&](Floats x) NEURUN_ALWAYS_INLINE {
      return hn::PromoteTo(kF64, kI == 0 ? hn::LowerHalf(half, x) : hn::UpperHalf(half, x));
    };
    const auto all = [](double value) NEURUN_ALWAYS_INLINE { return hn::Set(kF64, value); };
    const Doubles s = (wide(split.mantissa) - all(1)) / (wide(split.mantissa) + all(1));
    Doubles series = all(2.0 / 13);
    unrolled<6>([&]<Index kTerm>() NEURUN_ALWAYS_INLINE {
      series = hn::MulAdd(series, s * s, all(2.0 / (11 - 2 * kTerm)));
    });
    const Doubles log = hn::MulAdd(wide(split.power), all(0.6931471805599453), s * series);
    const Doubles product = hn::Clamp(log * wide(exponent), all(-200), all(200));
    heads[kI] = hn::DemoteTo(half, product);
    tails[kI] = hn::DemoteTo(half, product - hn::PromoteTo(kF64, heads[kI]));
  });
  return exponential(hn::Combine(kF32, heads[1], heads[0])) *
         (hn::Combine(kF32, tails[1], tails[0]) + splat(1));
}

HWY_INLINE Floats power_of(Floats base, Floats exponent) {
  const Floats zero = hn::Zero(kF32);
  const Floats size = hn::Abs(base);
  const Floats of_zero = hn::IfThenZeroElse(
      exponent > zero, hn::IfThenElse(exponent == zero, splat(1), splat(kInfinity)));
  const Floats result = hn::IfThenElse(size == zero, of_zero, positive_power(size, exponent));
  const Ints truncated = hn::ConvertTo(kI32, exponent);
  const auto is_whole = hn::ConvertTo(kF32, truncated) == exponent;
  const Floats if_odd =
      hn::IfThenElseZero(is_whole, hn::BitCast(kF32, hn::ShiftLeft<31>(truncated)));
  const Floats usual = hn::IfThenElse(hn::AndNot(is_whole, base < zero), splat(__builtin_nanf("")),
                                      hn::Xor(result, hn::And(if_odd, base)));
  return unless_unusual(hn::And(size < splat(kInfinity), hn::Abs(exponent) < splat(0x1p30F)), usual,
                        base, exponent,
                        [](float a, float b) NEURUN_ALWAYS_INLINE { return __builtin_powf(a, b); });
}

/// From the bits of a float16 in each lane.
HWY_INLINE Floats widen_half(Ints half) {
  const Ints size = hn::And(half, hn::Set(kI32, 0x7FFF));
  const Ints bias = hn::IfThenElse(size > hn::Set(kI32, 0x7BFF), hn::Set(kI32, 224 << 23),
                                   hn::Set(kI32, 112 << 23));
  const Floats magnitude = hn::IfThenElse(hn::RebindMask(kF32, size < hn::Set(kI32, 0x400)),
                                          hn::ConvertTo(kF32, size) * splat(0x1p-24F),
                                          hn::BitCast(kF32, hn::ShiftLeft<13>(size) + bias));
  return hn::Or(magnitude, sign_bit_of(hn::BitCast(kF32, hn::ShiftLeft<16>(half))));
}

/// To the bits of a float16, as an int16. Halves go to even.
HWY_INLINE Ints narrow_to_half(Floats x) {
  const Floats size = hn::Abs(x);
  const Ints bits = hn::BitCast(kI32, size);
  const Ints is_odd = hn::And(hn::ShiftRight<13>(bits), hn::Set(kI32, 1));
  const Ints normal = hn::ShiftRight<13>(bits + is_odd + hn::Set(kI32, 0xFFF - (112 << 23)));
  const Ints subnormal = hn::BitCast(kI32, size + splat(0.5F)) - hn::BitCast(kI32, splat(0.5F));
  const Ints largest = hn::IfThenElse(hn::RebindMask(kI32, hn::IsNaN(x)), hn::Set(kI32, 0x7E00),
                                      hn::Set(kI32, 0x7C00));
  const Ints magnitude = hn::IfThenElse(hn::RebindMask(kI32, size < splat(0x1p-14F)), subnormal,
                                        hn::IfThenElse(normal < largest, normal, largest));
  return hn::Or(magnitude, hn::ShiftRight<16>(hn::BitCast(kI32, sign_bit_of(x))));
}

// NOLINTEND(modernize-use-std-numbers)

}  // namespace neurun::core::simd::NEURUN_SIMD
