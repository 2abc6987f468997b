// gemmlowp's int16 sigmoid and tanh, which define an integer LSTM's, on vectors. Its templates find
// these operations by their argument, whose lanes hold an int16 each.
#pragma once

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include "backends/cpu/simd/fixed_point.h"

namespace neurun::core::simd::NEURUN_SIMD {

struct FixedLanes {
  Ints lanes;
};

// NOLINTBEGIN(readability-identifier-naming)
HWY_INLINE FixedLanes as_lanes(auto mask) { return {hn::VecFromMask(kI32, mask)}; }
HWY_INLINE FixedLanes BitAnd(FixedLanes a, FixedLanes b) { return {hn::And(a.lanes, b.lanes)}; }
HWY_INLINE FixedLanes BitOr(FixedLanes a, FixedLanes b) { return {hn::Or(a.lanes, b.lanes)}; }
HWY_INLINE FixedLanes BitXor(FixedLanes a, FixedLanes b) { return {hn::Xor(a.lanes, b.lanes)}; }
HWY_INLINE FixedLanes BitNot(FixedLanes a) { return {hn::Not(a.lanes)}; }
HWY_INLINE FixedLanes Add(FixedLanes a, FixedLanes b) { return {a.lanes + b.lanes}; }
HWY_INLINE FixedLanes Sub(FixedLanes a, FixedLanes b) { return {a.lanes - b.lanes}; }
HWY_INLINE FixedLanes Neg(FixedLanes a) { return {hn::Neg(a.lanes)}; }
HWY_INLINE FixedLanes ShiftLeft(FixedLanes a, int bits) {
  return {hn::ShiftLeftSame(a.lanes, bits)};
}
HWY_INLINE FixedLanes ShiftRight(FixedLanes a, int bits) {
  return {hn::ShiftRightSame(a.lanes, bits)};
}
HWY_INLINE FixedLanes MaskIfZero(FixedLanes a) { return as_lanes(a.lanes == hn::Zero(kI32)); }
HWY_INLINE FixedLanes MaskIfNonZero(FixedLanes a) { return BitNot(MaskIfZero(a)); }
HWY_INLINE FixedLanes MaskIfLessThan(FixedLanes a, FixedLanes b) {
  return as_lanes(a.lanes < b.lanes);
}
HWY_INLINE FixedLanes MaskIfGreaterThan(FixedLanes a, FixedLanes b) { return MaskIfLessThan(b, a); }
HWY_INLINE FixedLanes SaturatingAdd(FixedLanes a, FixedLanes b) {
  return {saturate_to_int16(a.lanes + b.lanes)};
}
HWY_INLINE FixedLanes RoundingHalfSum(FixedLanes a, FixedLanes b) {
  return {rounding_shift(a.lanes + b.lanes, 1)};
}
HWY_INLINE FixedLanes SaturatingRoundingDoublingHighMul(FixedLanes a, FixedLanes b) {
  return {hn::Min(hn::ShiftRight<15>(a.lanes * b.lanes + hn::Set(kI32, 1 << 14)),
                  hn::Set(kI32, INT16_MAX))};
}
// NOLINTEND(readability-identifier-naming)

}  // namespace neurun::core::simd::NEURUN_SIMD

namespace gemmlowp {

template <>
struct FixedPointRawTypeTraits<neurun::core::simd::NEURUN_SIMD::FixedLanes> {
  using ScalarRawType = std::int16_t;
  static constexpr int kLanes = neurun::core::simd::NEURUN_SIMD::kLanes;
};

template <>
inline neurun::core::simd::NEURUN_SIMD::FixedLanes Dup(std::int16_t x) {
  return {hwy::HWY_NAMESPACE::Set(neurun::core::simd::NEURUN_SIMD::kI32, x)};
}

}  // namespace gemmlowp
