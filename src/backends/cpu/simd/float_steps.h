// What the elementwise loops of float32 and of float16 compute for each vector.
#pragma once

#include "backends/cpu/simd/rare_functions.h"

namespace neurun::core::simd::NEURUN_SIMD {

using Params = ElementwiseParams;

template <Floats (*kFunction)(Floats)>
HWY_INLINE Floats plain(Floats x, const Params& /*params*/) {
  return kFunction(x);
}

template <Floats (*kFunction)(Floats, Floats)>
HWY_INLINE Floats reversed(Floats a, Floats b) {
  return kFunction(b, a);
}

HWY_INLINE Floats absolute(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats rounded_up(Floats x) { return hn::Ceil(x); }
HWY_INLINE Floats rounded_down(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats rounded(Floats x) { return hn::Round(x); }
HWY_INLINE Floats negated(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats square_root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats squared(Floats x) { return x * x; }
HWY_INLINE Floats swish(Floats x) { return x * logistic(x); }

/// On x86 the estimate has 12 bits, which one step of the third order makes whole. Zero and
/// infinity turn that step into NaN, and their estimates are exact.
HWY_INLINE Floats inverse_square_root(Floats x) {
  if constexpr (HWY_ARCH_ARM || !HWY_NATIVE_FMA) return splat(1) / hn::Sqrt(x);
  const Floats estimate = hn::ApproximateReciprocalSqrt(x);
  const Floats lack = hn::NegMulAdd(x * estimate, estimate, splat(1));
  const Floats refined = hn::MulAdd(estimate * lack, polynomial(lack, 0.375F, 0.5F), estimate);
  return hn::IfThenElse(hn::Abs(lack) < splat(1), refined, estimate);
}

HWY_INLINE Floats hard_swish(Floats x) {
  return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), splat(0), splat(1));
}

HWY_INLINE Floats gelu_by_tanh(Floats x) {
  return x * logistic(x * polynomial(x * x, 0.0713548163F, 1.59576912F));
}

HWY_INLINE Floats prelu(Floats x, Floats slope) {
  return hn::IfThenElse(x < hn::Zero(kF32), x * slope, x);
}

HWY_INLINE Floats clamped(Floats x, const Params& params) { return clamp(x, params.finish); }
HWY_INLINE Floats leaky_relu(Floats x, const Params& params) {
  return prelu(x, splat(params.alpha));
}

HWY_INLINE Floats elu(Floats x, const Params& params) {
  return hn::IfThenElse(x < hn::Zero(kF32), expm1_of_negative(x) * splat(params.alpha), x);
}

HWY_INLINE Floats sum_of(Floats a, Floats b) { return a + b; }
HWY_INLINE Floats difference_of(Floats a, Floats b) { return a - b; }
HWY_INLINE Floats product_of(Floats a, Floats b) { return a * b; }
HWY_INLINE Floats quotient_of(Floats a, Floats b) { return a / b; }
HWY_INLINE Floats squared_difference_of(Floats a, Floats b) { return squared(a - b); }

/// As pow() has it: without a negative zero, and with infinity for either.
HWY_INLINE Floats half_power(Floats x, Floats /*half*/) {
  return hn::IfThenElse(x == splat(-kInfinity), splat(kInfinity), hn::Abs(hn::Sqrt(x)));
}

}  // namespace neurun::core::simd::NEURUN_SIMD
