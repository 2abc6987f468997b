// Rounding as TFLite's fixed point does.
#pragma once

#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {

HWY_INLINE Ints saturate_to_int16(Ints value) {
  return hn::Clamp(value, hn::Set(kI32, INT16_MIN), hn::Set(kI32, INT16_MAX));
}

/// value / 2^bits, with halves away from zero. The value is above INT32_MIN.
HWY_INLINE Ints rounding_shift(Ints value, int bits) {
  if (bits == 0) return value;
  const Ints halves = hn::ShiftRightSame(value + hn::ShiftRight<31>(value), bits - 1);
  return hn::ShiftRight<1>(halves + hn::Set(kI32, 1));
}

/// A result beyond 2^29 in magnitude only keeps its sign and stays that large.
HWY_INLINE Ints rescale(Ints value, FixedMultiplier by) {
  if (by.exponent > 0) {
    const Ints bound = hn::Set(kI32, (1 << 30) >> by.exponent);
    value = hn::ShiftLeftSame(hn::Clamp(value, hn::Neg(bound), bound), by.exponent);
  }
  const hn::ScalableTag<std::uint64_t> wide;
  const auto product = [&](Ints even) NEURUN_ALWAYS_INLINE {
    return hn::BitCast(wide, hn::MulEven(even, hn::Set(kI32, by.mantissa))) +
           hn::Set(wide, 1U << 30U);
  };
  const Ints odd = hn::BitCast(kI32, hn::ShiftRight<32>(hn::BitCast(wide, value)));
  const Ints high = hn::OddEven(hn::BitCast(kI32, hn::ShiftLeft<1>(product(odd))),
                                hn::BitCast(kI32, hn::ShiftRight<31>(product(value))));
  return rounding_shift(high, by.exponent < 0 ? -by.exponent : 0);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
