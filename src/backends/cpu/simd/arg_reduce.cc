// As in NumPy, the first NaN is chosen. The loops only notice one, and then search again for it.
#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/row_ends.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// The first `count` lanes, to the outputs from `first` on.
HWY_INLINE void store_indexes(const ArgBlock& arg, Ints indexes, Index first, Index count) {
  Pack<std::int32_t, kLanes> staged;
  store(indexes, staged.items);
  std::byte* out = arg.block.out;
  for (Index i = 0; i < count; ++i) {
    const std::int64_t index = staged[i];
    if (arg.wide) {
      __builtin_memcpy(out + (first + i) * 8, &index, 8);
    } else {
      __builtin_memcpy(out + (first + i) * 4, &index, 4);
    }
  }
}

/// Takes kLanes rows at a time. lanes_of(row) gives a vector whose largest lane is the row's
/// answer, counted down from kLastIndex in the low bits.
constexpr std::int32_t kLastIndex = (1 << 23) - 1;
HWY_INLINE void choose_in_rows(const ArgBlock& arg, Index row_size, auto lanes_of) {
  for (Index first = 0; first < arg.block.rows; first += kLanes) {
    const Index count = lesser(kLanes, arg.block.rows - first);
    Pack<Ints, kLanes> rows;
    for (Index i = 0; i < kLanes; ++i) {
      rows[i] = i < count ? lanes_of(arg.block.in + (first + i) * row_size) : hn::Zero(kI32);
    }
    store_indexes(arg, hn::AndNot(fold_lanes(rows, kMax), hn::Set(kI32, kLastIndex)), first, count);
  }
}

HWY_INLINE Ints countdown_from(Index column) {
  return hn::Set(kI32, kLastIndex - static_cast<std::int32_t>(column)) - hn::Iota(kI32, 0);
}

/// Each byte is joined with its index into one number, so that a plain maximum finds both.
HWY_INLINE void choose_in_bytes(const ArgBlock& arg, std::uint8_t flip) {
  const Index columns = arg.block.columns;
  const Index last = greater(columns - kLanes, 0);
  const Ints last_countdown = countdown_from(last);
  choose_in_rows(arg, columns, [&](const std::byte* row) NEURUN_ALWAYS_INLINE {
    const auto joined = [&](Index column, Ints countdown) NEURUN_ALWAYS_INLINE {
      return hn::ShiftLeft<23>(load_flipped(row, column, columns, flip)) + countdown;
    };
    Ints best = joined(last, last_countdown);
    Ints countdown = countdown_from(0);
    for (Index column = 0; column < last; column += kLanes) {
      best = hn::Max(best, joined(column, countdown));
      countdown = countdown - hn::Set(kI32, kLanes);
    }
    return best;
  });
}

HWY_INLINE Index first_nan(const std::byte* row) {
  Index column = 0;
  while (__builtin_isnan(load_scalar<float>(row + column * kFloatSize)) == 0) ++column;
  return column;
}

HWY_INLINE void choose_in_floats(const ArgBlock& arg, float sign) {
  const Index columns = arg.block.columns;
  choose_in_rows(arg, columns * kFloatSize, [&](const std::byte* row) NEURUN_ALWAYS_INLINE {
    Floats best = splat(-kInfinity);
    Ints places = countdown_from(0);
    auto has_nan = hn::FirstN(kF32, 0);
    for (Index v = 0; v * kLanes < columns; ++v) {
      const Index column = vector_start(v, columns);
      const Floats x =
          splat(sign) * (columns < kLanes ? load_remainder(row, columns, -sign * kInfinity)
                                          : load(row + column * kFloatSize));
      const auto is_better = x > best;
      best = hn::IfThenElse(is_better, x, best);
      places = hn::IfThenElse(hn::RebindMask(kI32, is_better), countdown_from(column), places);
      has_nan = hn::Or(has_nan, hn::IsNaN(x));
    }
    if (!hn::AllFalse(kF32, has_nan)) return countdown_from(first_nan(row));
    return hn::IfThenElseZero(hn::RebindMask(kI32, best == hn::MaxOfLanes(kF32, best)), places);
  });
}

/// Along an outer axis, where each lane has a result of its own.
template <class T>
HWY_INLINE void choose_across_rows(const ArgBlock& arg, float sign) {
  constexpr Index kSize = sizeof(T);
  for (Index row = 0; row < arg.block.rows; ++row) {
    for (Index v = 0; v * kLanes < arg.inner; ++v) {
      const Index first = vector_start(v, arg.inner);
      const std::byte* in = arg.block.in + (row * arg.block.columns * arg.inner + first) * kSize;
      Floats best = splat(sign) * load_as_floats<T>(in);
      Ints places = hn::Zero(kI32);
      auto has_nan = hn::IsNaN(best);
      for (std::int32_t column = 1; column < arg.block.columns; ++column) {
        const Floats x = splat(sign) * load_as_floats<T>(in + column * arg.inner * kSize);
        const auto is_better = x > best;
        best = hn::IfThenElse(is_better, x, best);
        places = hn::IfThenElse(hn::RebindMask(kI32, is_better), hn::Set(kI32, column), places);
        has_nan = hn::Or(has_nan, hn::IsNaN(x));
      }
      if (std::is_same_v<T, float> && !hn::AllFalse(kF32, has_nan)) {
        for (auto column = static_cast<std::int32_t>(arg.block.columns); column-- > 0;) {
          const auto is_nan = hn::IsNaN(load(in + column * arg.inner * kSize));
          places = hn::IfThenElse(hn::RebindMask(kI32, is_nan), hn::Set(kI32, column), places);
        }
      }
      store_indexes(arg, places, row * arg.inner + first, kLanes);
    }
  }
}

template <class T>
void arg_reduce(const ArgBlock& given) {
  const ArgBlock arg = given;  // A copy, which no store can change.
  const float sign = arg.largest ? 1 : -1;
  if (arg.inner > 1) {
    choose_across_rows<T>(arg, sign);
  } else if constexpr (std::is_same_v<T, float>) {
    choose_in_floats(arg, sign);
  } else {
    choose_in_bytes(arg, (std::is_signed_v<T> ? 0x80U : 0U) ^ (arg.largest ? 0U : 0xFFU));
  }
}

}  // namespace

void add_arg_reduce(Kernels& kernels) {
  kernels.row.arg_reduce = {arg_reduce<float>, arg_reduce<std::int8_t>, arg_reduce<std::uint8_t>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
