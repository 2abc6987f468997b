// Storing results as a Finish says.
#pragma once

#include "backends/cpu/simd/intrinsics.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// For a value below 2^22 in magnitude.
HWY_INLINE Ints round_half_away(Floats value) {
  // Just under a half, so that only a true half carries into the next number.
  return hn::ConvertTo(kI32, value + hn::CopySign(splat(0.49999997F), value));
}

/// Four vectors of scaled results as one of stored bytes.
HWY_INLINE Bytes requantize(Floats a, Floats b, Floats c, Floats d, const Finish& finish) {
  const Bytes bytes = narrow_to_bytes(round_to_ints(a), round_to_ints(b), round_to_ints(c),
                                      round_to_ints(d), finish.zero_point);
  const Bytes lowest = hn::Set(kU8, finish.lowest);
  const Bytes highest = hn::Set(kU8, finish.highest);
  return hn::Xor(hn::Min(hn::Max(bytes, lowest), highest), hn::Set(kU8, finish.flip));
}

/// Stores `value(i)` at `address(i)` for each i below `count`, which is at most kCount. T is float,
/// or an 8-bit type.
template <class T, Index kCount>
HWY_INLINE void store_finished(auto value, auto address, const Finish& finish,
                               Index count = kCount) {
  if constexpr (std::is_same_v<T, float>) {
    unrolled<kCount>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      if (kI < count) store(clamp(value(kI), finish), address(kI));
    });
  } else {
    unrolled<(kCount + 3) / 4>([&]<Index kQuad>() NEURUN_ALWAYS_INLINE {
      const auto at = [&](Index i)
                          NEURUN_ALWAYS_INLINE { return value(lesser(kQuad * 4 + i, kCount - 1)); };
      const Bytes bytes = requantize(at(0), at(1), at(2), at(3), finish);
      unrolled<lesser(4, kCount - kQuad * 4)>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        if (kQuad * 4 + kI < count) store_quarter<kI>(bytes, address(kQuad * 4 + kI));
      });
    });
  }
}

/// Stores `value(column)` for a row of floats. The last vector is computed first, so that `value`
/// may read the row that is being written.
HWY_INLINE void map_to_floats(Index columns, std::byte* out, auto value) {
  const Index last = columns - kLanes;
  const Floats tail = value(last);
  for (Index column = 0; column < last; column += kLanes) {
    store(value(column), out + column * kFloatSize);
  }
  store(tail, out + last * kFloatSize);
}

/// The same for a row of bytes.
HWY_INLINE void map_to_bytes(Index columns, std::byte* out, const Finish& finish, auto value) {
  const auto start = [&](Index quarter) NEURUN_ALWAYS_INLINE {
    return greater(columns - (4 - quarter) * kLanes, 0);
  };
  const Bytes tail =
      requantize(value(start(0)), value(start(1)), value(start(2)), value(start(3)), finish);
  for (Index c = 0; c + kVectorSize < columns; c += kVectorSize) {
    store(requantize(value(c), value(c + kLanes), value(c + 2 * kLanes), value(c + 3 * kLanes),
                     finish),
          out + c);
  }
  unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE { store_quarter<kI>(tail, out + start(kI)); });
}

}  // namespace neurun::core::simd::NEURUN_SIMD
