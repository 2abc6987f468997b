// Storing results as a Finish says.
#pragma once

#include "backends/cpu/simd/intrinsics.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// Adding it carries only a true half into the next number.
inline constexpr float kAlmostHalf = 0.49999997F;

/// For a value below 2^22 in magnitude.
HWY_INLINE Ints round_half_away(Floats value) {
  return truncate_to_ints(value + hn::CopySign(splat(kAlmostHalf), value));
}

HWY_INLINE Ints round_to_ints(Ints whole) { return whole; }

/// Each four vectors of scaled results as one of stored bytes. Every step is taken for all of them
/// before the next, since a CPU cannot look far enough ahead to overlap such long chains.
template <class Vector, Index kCount>
HWY_INLINE auto requantize_all(const Pack<Vector, kCount>& scaled, const Finish& finish) {
  constexpr Index kPairs = (kCount + 1) / 2;
  constexpr Index kQuads = (kCount + 3) / 4;
  const auto whole =
      pack_of<kCount>([&](Index i) NEURUN_ALWAYS_INLINE { return round_to_ints(scaled[i]); });
  auto pairs = pack_of<kPairs>([&](Index i) NEURUN_ALWAYS_INLINE {
    return narrow_to_shorts(whole[2 * i], whole[lesser(2 * i + 1, kCount - 1)]);
  });
  const Shorts zero_point = hn::Set(kI16, finish.zero_point);
  unrolled<kPairs>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    pairs[kI] = hn::SaturatedAdd(pairs[kI], zero_point);
  });
  auto bytes = pack_of<kQuads>([&](Index i) NEURUN_ALWAYS_INLINE {
    return narrow_to_bytes(pairs[2 * i], pairs[lesser(2 * i + 1, kPairs - 1)]);
  });
  const auto change = [&](auto how) NEURUN_ALWAYS_INLINE {
    unrolled<kQuads>([&]<Index kI>() NEURUN_ALWAYS_INLINE { bytes[kI] = how(bytes[kI]); });
  };
  if (kQuads == 1 || finish.lowest != 0 || finish.highest != UINT8_MAX) {
    change([&](Bytes x) NEURUN_ALWAYS_INLINE {
      return hn::Clamp(x, hn::Set(kU8, finish.lowest), hn::Set(kU8, finish.highest));
    });
  }
  change([&](Bytes x) NEURUN_ALWAYS_INLINE { return hn::Xor(x, hn::Set(kU8, finish.flip)); });
  change([](Bytes x) NEURUN_ALWAYS_INLINE { return put_in_order(x); });
  return bytes;
}

template <class Vector>
HWY_INLINE Bytes requantize(Vector a, Vector b, Vector c, Vector d, const Finish& finish) {
  return requantize_all(Pack<Vector, 4>{a, b, c, d}, finish)[0];
}

/// Each sum as a float, times scale(i).
template <Index kCount>
HWY_INLINE Pack<Floats, kCount> scale_all(const Pack<Ints, kCount>& sums, auto scale) {
  const auto reals =
      pack_of<kCount>([&](Index i) NEURUN_ALWAYS_INLINE { return hn::ConvertTo(kF32, sums[i]); });
  return pack_of<kCount>([&](Index i) NEURUN_ALWAYS_INLINE { return reals[i] * scale(i); });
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
    const auto bytes = requantize_all(pack_of<kCount>(value), finish);
    unrolled<kCount>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      if (kI < count) store_quarter<kI % 4>(bytes[kI / 4], address(kI));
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
