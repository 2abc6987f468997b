// The vocabulary of the loops in this folder.
//
// They call no inline function from outside it that could be emitted out of line, since the linker
// might then hand code for a wider instruction set to the rest of the program. A test checks that.
#pragma once

#include <type_traits>
#include <utility>

#include "backends/cpu/simd/families.h"
#include "backends/cpu/simd/highway.h"

#define NEURUN_ALWAYS_INLINE __attribute__((always_inline))

namespace neurun::core::simd::NEURUN_SIMD {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<std::int32_t> kI32;
inline constexpr hn::ScalableTag<std::int16_t> kI16;
inline constexpr hn::ScalableTag<std::uint8_t> kU8;
inline constexpr hn::ScalableTag<double> kF64;
using Doubles = hn::Vec<decltype(kF64)>;
using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
using Shorts = hn::Vec<decltype(kI16)>;
using Bytes = hn::Vec<decltype(kU8)>;

inline constexpr Index kLanes = hn::MaxLanes(kF32);
inline constexpr Index kFloatSize = sizeof(float);
inline constexpr Index kVectorSize = kLanes * kFloatSize;
inline constexpr Index kRegisters = HWY_ARCH_ARM || kLanes == 16 ? 32 : 16;

/// An array that the compiler can keep in registers.
template <class T, Index kCount>
struct Pack {
  T items[kCount];  // NOLINT(modernize-avoid-c-arrays)
  HWY_INLINE constexpr T& operator[](Index i) { return items[i]; }
  HWY_INLINE constexpr const T& operator[](Index i) const { return items[i]; }
};

template <class F, Index... kIndexes>
HWY_INLINE void unrolled_over([[maybe_unused]] F f,
                              std::integer_sequence<Index, kIndexes...> /*indexes*/) {
  (f.template operator()<kIndexes>(), ...);
}

/// A loop whose index is a template argument: `unrolled<3>([&]<Index kI>() NEURUN_ALWAYS_INLINE
/// {})`.
template <Index kCount, class F>
HWY_INLINE void unrolled(F f) {
  unrolled_over(f, std::make_integer_sequence<Index, kCount>());
}

HWY_INLINE constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }
HWY_INLINE constexpr Index greater(Index a, Index b) { return a < b ? b : a; }

/// A pack of make(i).
template <Index kCount>
HWY_INLINE auto pack_of(auto make) {
  Pack<decltype(make(0)), kCount> pack;
  unrolled<kCount>([&]<Index kI>() NEURUN_ALWAYS_INLINE { pack[kI] = make(kI); });
  return pack;
}

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE Floats load(const std::byte* from) { return load(reinterpret_cast<const float*>(from)); }
HWY_INLINE Bytes load_bytes(const std::byte* from) {
  return hn::LoadU(kU8, reinterpret_cast<const std::uint8_t*>(from));
}
HWY_INLINE Ints load_ints(const std::int32_t* from) { return hn::LoadU(kI32, from); }
HWY_INLINE Ints load_ints(const std::byte* from) { return hn::BitCast(kI32, load_bytes(from)); }
HWY_INLINE void store(Floats value, float* to) { hn::StoreU(value, kF32, to); }
HWY_INLINE void store(Floats value, std::byte* to) { store(value, reinterpret_cast<float*>(to)); }
HWY_INLINE void store(Bytes value, std::byte* to) {
  hn::StoreU(value, kU8, reinterpret_cast<std::uint8_t*>(to));
}

HWY_INLINE void store(Ints value, std::byte* to) { store(hn::BitCast(kU8, value), to); }
HWY_INLINE void store(Ints value, std::int32_t* to) { hn::StoreU(value, kI32, to); }
HWY_INLINE void store(Shorts value, std::byte* to) { store(hn::BitCast(kU8, value), to); }

template <class T>
HWY_INLINE T load_scalar(const std::byte* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

/// The first `size` bytes of a vector.
template <class Vector>
HWY_INLINE void store_part(Vector value, Index size, std::byte* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, static_cast<unsigned>(size)),
                          hn::BitCast(kU8, value).raw);
#else
  Pack<std::byte, kVectorSize> staged;
  store(hn::BitCast(kU8, value), staged.items);
  const std::byte* from = staged.items;
  unrolled<6>([&]<Index kBit>() NEURUN_ALWAYS_INLINE {
    constexpr Index kPiece = 32 >> kBit;
    if (kPiece >= kVectorSize || (size & kPiece) == 0) return;
    __builtin_memcpy(to, from, lesser(kPiece, kVectorSize));
    to += kPiece;
    from += kPiece;
  });
#endif
}

/// Lane i of the result combines the lanes of vector i, in the same order for any kCount. That is a
/// power of two, and at most kLanes.
template <class Vector, Index kCount>
HWY_INLINE Vector fold_lanes(const Pack<Vector, kCount>& vectors, auto combine) {
  const hn::DFromV<Vector> tag;
  Pack<Vector, kCount> folded = vectors;
  unrolled<__builtin_ctzl(kLanes)>([&]<Index kLevel>() NEURUN_ALWAYS_INLINE {
    constexpr Index kBefore = greater(kCount >> kLevel, 1);
    unrolled<greater(kBefore / 2, 1)>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const Vector low = folded[2 * kI];
      const Vector high = folded[lesser(2 * kI + 1, kBefore - 1)];
      folded[kI] = combine(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
    });
  });
  return folded[0];
}

inline constexpr auto kAdd = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return a + b; };
inline constexpr auto kMax = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return hn::Max(a, b); };

#if HWY_ARCH_ARM
/// NaN if either is. Highway's Max and Min give the number on Arm, and `b` on x86.
HWY_INLINE Floats maximum(Floats a, Floats b) { return Floats(vmaxq_f32(a.raw, b.raw)); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return Floats(vminq_f32(a.raw, b.raw)); }
#else
HWY_INLINE Floats with_nans_of(Floats source, Floats value) {
  // Without mask registers a blend is slower than this. Setting more bits leaves a NaN a NaN.
  if constexpr (kLanes < 16) return hn::Or(value, hn::IfThenElseZero(hn::IsNaN(source), source));
  return hn::IfThenElse(hn::IsNaN(source), source, value);
}
HWY_INLINE Floats maximum(Floats a, Floats b) { return with_nans_of(a, hn::Max(a, b)); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return with_nans_of(a, hn::Min(a, b)); }
#endif
HWY_INLINE Ints maximum(Ints a, Ints b) { return hn::Max(a, b); }

/// kLanes elements of T, which is an integer of 8 or 16 bits.
template <class T>
HWY_INLINE Ints load_widened(const std::byte* from) {
  const hn::Rebind<T, decltype(kI32)> narrow;
  return hn::PromoteTo(kI32, hn::LoadU(narrow, reinterpret_cast<const T*>(from)));
}

template <class T>
HWY_INLINE Floats load_as_floats(const std::byte* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load(from);
  } else {
    const Ints whole = load_widened<T>(from);
    return hn::ConvertTo(kF32, whole);
  }
}

/// NaN passes through: x86 gives the second operand then, and Arm the NaN.
HWY_INLINE Floats clamp(Floats value, Floats min, Floats max) {
#if HWY_ARCH_ARM
  return Floats(vminq_f32(max.raw, vmaxq_f32(min.raw, value.raw)));
#else
  return hn::Min(max, hn::Max(min, value));
#endif
}

HWY_INLINE Floats clamp(Floats value, const Finish& finish) {
  return clamp(value, splat(finish.min), splat(finish.max));
}

/// Where vector `index` of a run of `count` elements starts. The last one ends with the run.
HWY_INLINE constexpr Index vector_start(Index index, Index count) {
  return lesser(index * kLanes, greater(count - kLanes, 0));
}

}  // namespace neurun::core::simd::NEURUN_SIMD
