// What the files with attention's loops share.
#pragma once

#include "backends/cpu/simd/attention.h"
#include "backends/cpu/simd/functions.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// A largest score starts as this rather than as minus infinity, which it could not be taken from.
inline constexpr float kLowestScore = -__FLT_MAX__;

std::uint64_t attend_in_lanes(const QueryBlock& block, float* scratch);
void turn_rope_rows(const RopeRows& rows);

HWY_INLINE auto first_lanes(Index count) {
  return hn::FirstN(kF32, static_cast<std::size_t>(greater(lesser(count, kLanes), 0)));
}

/// Up to kLanes floats, followed by zeros.
HWY_INLINE Floats load_first(const float* from, Index count) {
  if (count >= kLanes) return load(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(first_lanes(count), kF32, from);
#else
  Floats lanes = hn::Zero(kF32);
  for (Index i = count; i-- > 0;) lanes = hn::IfThenElse(first_lanes(i + 1), splat(from[i]), lanes);
  return hn::IfThenElseZero(first_lanes(count), lanes);
#endif
}

/// From products that have been scaled by scale / cap.
HWY_INLINE Floats capped(Floats scaled, float cap) {
  return hyperbolic_tangent(scaled) * splat(cap);
}

HWY_INLINE float factor_of_products(const QueryBlock& block) {
  return block.cap > 0 ? block.scale / block.cap : block.scale;
}

/// A bias of minus infinity hides the score, whatever that is.
HWY_INLINE Floats with_bias(Floats score, Floats bias) {
  return hn::IfThenElse(bias == splat(-kInfinity), bias, score + bias);
}

/// Transposes the four vectors within each group of four lanes.
HWY_INLINE Pack<Floats, 4> turn_fours(Pack<Floats, 4> rows) {
  unrolled<2>([&]<Index kRound>() NEURUN_ALWAYS_INLINE {
    rows = {
        hn::InterleaveLower(kF32, rows[0], rows[2]), hn::InterleaveUpper(kF32, rows[0], rows[2]),
        hn::InterleaveLower(kF32, rows[1], rows[3]), hn::InterleaveUpper(kF32, rows[1], rows[3])};
  });
  return rows;
}

/// Calls f<count>() for a count from 1 to kMost.
template <Index kMost>
HWY_INLINE void with_constant(Index count, auto f) {
  unrolled<kMost>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    if (count == kI + 1) f.template operator()<kI + 1>();
  });
}

}  // namespace neurun::core::simd::NEURUN_SIMD
