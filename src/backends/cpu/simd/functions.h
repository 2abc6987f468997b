// Transcendental functions, within a few units in the last place. NaN passes through.
#pragma once

#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {

// NOLINTBEGIN(modernize-use-std-numbers): fitted coefficients only resemble those.

inline constexpr float kInfinity = __builtin_inff();

/// The coefficients come highest power first.
HWY_INLINE Floats polynomial(Floats x, float leading, auto... rest) {
  Floats sum = splat(leading);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

/// exp(x) = 2^power * (1 + excess).
struct Exponential {
  Ints power;  ///< In the low bits; the others fall away when it is shifted into an exponent.
  Floats excess;

  HWY_INLINE explicit Exponential(Floats x) {
    const Floats shifter = splat(0x1.8p23F);  // Adding it rounds to a whole number.
    const Floats shifted = hn::MulAdd(x, splat(1.44269504F), shifter);
    const Floats whole = shifted - shifter;
    const Floats r =
        hn::MulAdd(whole, splat(2.12194440e-4F), hn::MulAdd(whole, splat(-0.693359375F), x));
    power = hn::BitCast(kI32, shifted);
    excess = hn::MulAdd(
        r * r, polynomial(r, 0.00139464368F, 0.00836657733F, 0.0416662805F, 0.166665435F, 0.5F), r);
  }

  HWY_INLINE static Floats two_to_the(Ints power) {
    return hn::BitCast(kF32, hn::ShiftLeft<23>(power + hn::Set(kI32, 127)));
  }
};

/// For x in [-88, 88]. At the lower end it is zero.
HWY_INLINE Floats exp_in_range(Floats x) {
  const Exponential e(x);
  const Floats scale = Exponential::two_to_the(e.power);
  return hn::MulAdd(scale, e.excess, scale);
}

HWY_INLINE Floats at_least(Floats x, float bound) {
#if HWY_ARCH_ARM
  return Floats(vmaxq_f32(splat(bound).raw, x.raw));
#else
  return hn::Max(splat(bound), x);
#endif
}

HWY_INLINE Floats at_most(Floats x, float bound) {
#if HWY_ARCH_ARM
  return Floats(vminq_f32(splat(bound).raw, x.raw));
#else
  return hn::Min(splat(bound), x);
#endif
}

HWY_INLINE Floats exp_of_negative(Floats x) { return exp_in_range(at_least(x, -88)); }

HWY_INLINE Floats expm1_of_negative(Floats x) {
  const Exponential e(at_least(x, -88));
  const Floats scale = Exponential::two_to_the(e.power);
  return hn::MulAdd(scale, e.excess, scale - splat(1));
}

/// Scaling in two steps reaches both infinity and the subnormals.
HWY_INLINE Floats exponential(Floats x) {
  const Exponential e(clamp(x, splat(-104), splat(89)));
  const Ints half = hn::ShiftRight<1>(e.power);
  return (e.excess + splat(1)) * Exponential::two_to_the(half) *
         Exponential::two_to_the(e.power - half);
}

HWY_INLINE Floats logistic(Floats x) {
  const Floats e = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < hn::Zero(kF32), e, splat(1)) / (e + splat(1));
}

/// The quotient has passed 1 where its argument is cut off.
HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats a = at_most(hn::Abs(x), 9.5F);
  const Floats z = a * a;
  const Floats quotient =
      a * polynomial(z, 1.33841711e-08F, 2.06357345e-05F, 0.00349745224F, 0.133826822F, 1.0F) /
      polynomial(z, 7.79019956e-07F, 0.000328850845F, 0.0258843396F, 0.467160046F, 1.0F);
  return hn::CopySignToAbs(at_most(quotient, 1), x);
}

/// 2^x, for x in [-125, 127].
HWY_INLINE Floats exp2_in_range(Floats x) {
  const Floats shifter = splat(0x1.8p23F);
  const Floats shifted = x + shifter;
  const Floats near_one = polynomial(x - (shifted - shifter), 0.0013276472F, 0.00967554174F,
                                     0.0555071328F, 0.240221197F, 0.693146967F, 1.00000007F);
  return hn::BitCast(kF32,
                     hn::BitCast(kI32, near_one) + hn::ShiftLeft<23>(hn::BitCast(kI32, shifted)));
}

/// The polynomial is the binary logarithm of the normal distribution's tail.
HWY_INLINE Floats gelu(Floats x) {
  const Floats a = hn::Min(hn::Abs(x), splat(6));
  const Floats tail = exp2_in_range(polynomial(a, 2.51217602e-06F, 1.24975577e-06F,
                                               -0.000615258818F, 0.00771632418F, -0.052964434F,
                                               -0.459048003F, -1.15112567F, -0.999999583F));
  return hn::NegMulAdd(a, tail, at_least(x, 0));
}

/// A positive number as mantissa * 2^power, with the mantissa near 1.
struct SplitFloat {
  Floats mantissa;
  Floats power;

  HWY_INLINE explicit SplitFloat(Floats x) {
    const auto is_tiny = x < splat(0x1p-126F);
    const Ints bits = hn::BitCast(kI32, hn::IfThenElse(is_tiny, x * splat(0x1p24F), x));
    const Ints whole = hn::ShiftRight<23>(bits - hn::BitCast(kI32, splat(0.707106781F)));
    mantissa = hn::BitCast(kF32, bits - hn::ShiftLeft<23>(whole));
    power = hn::ConvertTo(kF32, whole) - hn::IfThenElseZero(is_tiny, splat(24));
  }
};

HWY_INLINE Floats logarithm(Floats x) {
  const SplitFloat split(x);
  const Floats s = (split.mantissa - splat(1)) / (split.mantissa + splat(1));
  const Floats z = s * s;
  const Floats result = hn::MulAdd(split.power, splat(0.693147181F),
                                   s * polynomial(z, 0.2955769F, 0.399896443F, 0.666666806F, 2.0F));
  // The square root gives NaN below zero, and keeps infinity and NaN.
  const Floats special = hn::IfThenElse(x == hn::Zero(kF32), splat(-kInfinity), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(x > hn::Zero(kF32), x < splat(kInfinity)), result, special);
}

// NOLINTEND(modernize-use-std-numbers)

}  // namespace neurun::core::simd::NEURUN_SIMD
