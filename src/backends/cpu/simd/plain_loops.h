// Loops that are written for one element, of which the compiler makes this instruction set's
// vectors. Highway 1.0.3 lacks many operations on bytes and on int64, and conversions between them.
#pragma once

#include "backends/cpu/simd/exact.h"
#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// All of them. add_all() leaves these out.
void add_plain_loops(Kernels& kernels);

extern const HalfLoops kHalfLoops;

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// A bool comes as 0 or 1.
template <class T>
HWY_INLINE Stored<T> element_at(const std::byte* row, Index column) {
  const auto value = load_scalar<Stored<T>>(row + column * Index{sizeof(T)});
  if constexpr (std::is_same_v<T, bool>) return value < 1 ? value : 1;
  return value;
}

/// value(i) may read element i of `out`, and no other.
template <class T>
HWY_INLINE void store_each(Index count, std::byte* out, auto value) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Index i = 0; i < count; ++i) {
    const auto result = static_cast<Stored<T>>(value(i));  // NOLINT(bugprone-signed-char-misuse)
    __builtin_memcpy(out + i * Index{sizeof result}, &result, sizeof result);
  }
}

/// Gives `loop` a function from an index to the element, so that each kind has its own loop.
template <class T>
HWY_INLINE void with_reader(const std::byte* row, bool repeats, auto loop) {
  if (repeats) {
    loop([value = element_at<T>(row, 0)](Index) NEURUN_ALWAYS_INLINE { return value; });
  } else {
    loop([row](Index i) NEURUN_ALWAYS_INLINE { return element_at<T>(row, i); });
  }
}

template <class From, class To>
HWY_INLINE void map_rows(const ElementwiseBlock& block, auto function) {
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    store_each<To>(block.columns, block.out + row * block.out_stride,
                   [&](Index i) NEURUN_ALWAYS_INLINE { return function(element_at<From>(a, i)); });
  }
}

template <class From, class To, auto kFunction>
void map_one(const ElementwiseBlock& block, const ElementwiseParams& /*params*/) {
  map_rows<From, To>(block, [](auto value) NEURUN_ALWAYS_INLINE { return kFunction(value); });
}

/// make(T{}) for each number.
template <class Entry>
consteval std::array<Entry, kNumbers> for_each_number(auto make) {
  return {make(std::int8_t{}),  make(std::uint8_t{}),  make(std::int16_t{}), make(std::uint16_t{}),
          make(std::int32_t{}), make(std::uint32_t{}), make(std::int64_t{}), make(bool{}),
          make(float{}),        make(double{})};
}

/// Where the sign does not matter, both types share a loop.
template <class T>
using Signless = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>,
                                    std::make_unsigned<T>, std::type_identity<T>>::type;

}  // namespace neurun::core::simd::NEURUN_SIMD
