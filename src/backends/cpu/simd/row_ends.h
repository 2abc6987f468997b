// Loading rows that may be shorter than a vector.
#pragma once

#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// The last `count` lanes.
template <class Tag>
HWY_INLINE auto last_lanes(Tag tag, Index count) {
  return hn::Not(hn::FirstN(tag, static_cast<std::size_t>(kLanes - count)));
}

/// What whole vectors leave of a row, with `neutral` in the other lanes.
HWY_INLINE Floats load_remainder(const std::byte* row, Index columns, float neutral) {
  if (columns >= kLanes) {
    return hn::IfThenElse(last_lanes(kF32, columns % kLanes),
                          load(row + (columns - kLanes) * kFloatSize), splat(neutral));
  }
  Floats lanes = splat(neutral);
  for (Index i = columns; i-- > 0;) {
    lanes = hn::IfThenElse(hn::FirstN(kF32, static_cast<std::size_t>(i + 1)),
                           splat(load_scalar<float>(row + i * kFloatSize)), lanes);
  }
  return lanes;
}

/// kLanes bytes of a row from `column` on, each ^ flip. A short row is followed by zeros.
HWY_INLINE Ints load_flipped(const std::byte* row, Index column, Index columns, std::uint8_t flip) {
  if (columns >= kLanes)
    return hn::Xor(load_widened<std::uint8_t>(row + column), hn::Set(kI32, flip));
  Pack<std::byte, kLanes> staged{};
  for (Index i = 0; i < columns; ++i) staged[i] = row[i] ^ std::byte{flip};
  return load_widened<std::uint8_t>(staged.items);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
