// The few 8-bit instructions that Highway 1.0.3 has no name for.
#pragma once

#include "backends/cpu/simd/vector.h"

#if HWY_ARCH_ARM
#define NEURUN_X86(name)
#elif HWY_TARGET <= HWY_AVX3
#define NEURUN_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define NEURUN_X86(name) _mm256_##name
#else
#define NEURUN_X86(name) _mm_##name
#endif

namespace neurun::core::simd::NEURUN_SIMD {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr bool kHasDotProduct = true;
#else
inline constexpr bool kHasDotProduct = false;
#endif

/// Rounds half to even. The value is below 2^31 in magnitude.
HWY_INLINE Ints round_to_ints(Floats value) {
#if HWY_ARCH_ARM
  return Ints(vcvtnq_s32_f32(value.raw));
#else
  return Ints{NEURUN_X86(cvtps_epi32)(value.raw)};
#endif
}

/// The same toward zero. Highway's conversion takes three more instructions, to saturate.
HWY_INLINE Ints truncate_to_ints(Floats value) {
#if HWY_ARCH_ARM
  return Ints(vcvtq_s32_f32(value.raw));
#else
  return Ints{NEURUN_X86(cvttps_epi32)(value.raw)};
#endif
}

/// Two vectors saturated to int16, in an order that only narrow_to_bytes() need know.
HWY_INLINE Shorts narrow_to_shorts(Ints a, Ints b) {
#if HWY_ARCH_ARM
  return Shorts(vqmovn_high_s32(vqmovn_s32(a.raw), b.raw));
#else
  return Shorts{NEURUN_X86(packs_epi32)(a.raw, b.raw)};
#endif
}

/// Two of those saturated to uint8, in an order that put_in_order() mends.
HWY_INLINE Bytes narrow_to_bytes(Shorts ab, Shorts cd) {
#if HWY_ARCH_ARM
  return Bytes(vqmovun_high_s16(vqmovun_s16(ab.raw), cd.raw));
#else
  return Bytes{NEURUN_X86(packus_epi16)(ab.raw, cd.raw)};
#endif
}

HWY_INLINE Bytes put_in_order(Bytes narrowed) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const auto order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return Bytes{_mm512_permutexvar_epi32(order, narrowed.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  return Bytes{
      _mm256_permutevar8x32_epi32(narrowed.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return narrowed;
#endif
}

/// The kLanes bytes that came from one of four narrowed vectors.
template <Index kQuarter>
HWY_INLINE void store_quarter(Bytes bytes, std::byte* to) {
#if HWY_ARCH_ARM || HWY_TARGET > HWY_AVX2
  const std::int32_t lane = hn::ExtractLane(hn::BitCast(kI32, bytes), kQuarter);
  __builtin_memcpy(to, &lane, sizeof lane);
#elif HWY_TARGET == HWY_AVX2
  const __m128i half = _mm256_extracti128_si256(bytes.raw, kQuarter / 2);
  if constexpr (kQuarter % 2 == 0) {
    _mm_storeu_si64(to, half);
  } else {
    _mm_storeh_pi(reinterpret_cast<__m64*>(to), _mm_castsi128_ps(half));
  }
#else
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_extracti32x4_epi32(bytes.raw, kQuarter));
#endif
}

/// The bytes that came from two of them.
template <Index kHalf>
HWY_INLINE void store_half(Bytes bytes, std::byte* to) {
  const hn::Half<decltype(kU8)> half;
  hn::StoreU(kHalf == 0 ? hn::LowerHalf(half, bytes) : hn::UpperHalf(half, bytes), half,
             reinterpret_cast<std::uint8_t*>(to));
}

/// Stores byte 0 of each of the four vectors, then byte 1 of each, and so on.
HWY_INLINE void store_interleaved(Pack<Bytes, 4> rows, std::byte* to) {
#if HWY_ARCH_ARM
  hn::StoreInterleaved4(rows[0], rows[1], rows[2], rows[3], kU8,
                        reinterpret_cast<std::uint8_t*>(to));
#else
  // Unpacking stays within 16-byte blocks, so the lanes are first put where it will take them from.
  unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
#if HWY_TARGET <= HWY_AVX3
    const auto order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    rows[kI].raw = _mm512_permutexvar_epi32(order, rows[kI].raw);
#elif HWY_TARGET == HWY_AVX2
    const auto order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    rows[kI].raw = _mm256_permutevar8x32_epi32(rows[kI].raw, order);
#endif
  });
  const auto store_two = [](Bytes first, Bytes second, std::byte* at) NEURUN_ALWAYS_INLINE {
    const Shorts a = hn::BitCast(kI16, first);
    const Shorts b = hn::BitCast(kI16, second);
    store(hn::InterleaveLower(kI16, a, b), at);
    store(hn::InterleaveUpper(kI16, a, b), at + kVectorSize);
  };
  store_two(hn::InterleaveLower(kU8, rows[0], rows[1]), hn::InterleaveLower(kU8, rows[2], rows[3]),
            to);
  store_two(hn::InterleaveUpper(kU8, rows[0], rows[1]), hn::InterleaveUpper(kU8, rows[2], rows[3]),
            to + 2 * kVectorSize);
#endif
}

/// Ends a loop over these sums. Without it, GCC 12 keeps each in two places all through the loop.
template <Index kCount>
HWY_INLINE void settle([[maybe_unused]] Pack<Ints, kCount>& sums) {
#if HWY_ARCH_X86
  unrolled<kCount>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    Ints sum = sums[kI];
    asm("" : "+v"(sum.raw));
    sums[kI] = sum;
  });
#endif
}

/// Adds to each lane the two products of its int16 halves.
HWY_INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) {
#if HWY_ARCH_ARM
  const int16x8_t x = vreinterpretq_s16_s32(a.raw);
  const int16x8_t y = vreinterpretq_s16_s32(b.raw);
  return sums + Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#elif defined(__AVX512VNNI__)
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
  return sums;
#else
  const Ints products{NEURUN_X86(madd_epi16)(a.raw, b.raw)};
  // As an intrinsic, GCC 12 adds into the products' register and copies the sums back each time.
#if HWY_TARGET <= HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(products.raw));
#else
  asm("paddd %1, %0" : "+x"(sums.raw) : "x"(products.raw));
#endif
  return sums;
#endif
}

/// Adds to each lane the products of its group: of four bytes where the CPU can, else of two int16.
HWY_INLINE Ints add_group_products(Ints sums, Ints inputs, Ints weights) {
#ifdef __ARM_FEATURE_DOTPROD
  return Ints(
      vdotq_s32(sums.raw, vreinterpretq_s8_s32(inputs.raw), vreinterpretq_s8_s32(weights.raw)));
#elif defined(__AVX512VNNI__)
  // As an intrinsic, GCC 12 copies the sums to another register and back each time.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
  return sums;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(inputs.raw), "x"(weights.raw));
  return sums;
#else
  return add_pair_products(sums, inputs, weights);
#endif
}

// The same products, of 4 bytes that are loaded for every lane, and of weights that have passed
// through lane_weights(). Arm's instructions take those bytes from one lane, with no copying.
#if HWY_ARCH_ARM
using Lane = int32x2_t;

HWY_INLINE Lane load_lane(const std::byte* from) {
  Lane lane;
  asm("ldr %s0, %1" : "=w"(lane) : "m"(*reinterpret_cast<const std::int32_t*>(from)));
  return lane;
}

template <bool kPairs>
HWY_INLINE Ints lane_weights(Ints weights) {
  if constexpr (!kPairs) return weights;
  const uint8x16_t firsts_then_seconds{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return Ints(
      vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(weights.raw), firsts_then_seconds)));
}

template <bool kPairs>
HWY_INLINE Ints add_lane_products(Ints sums, Lane inputs, Ints weights) {
#ifdef __ARM_FEATURE_DOTPROD
  if constexpr (!kPairs) {
    return Ints(vdotq_lane_s32(sums.raw, vreinterpretq_s8_s32(weights.raw),
                               vreinterpret_s8_s32(inputs), 0));
  }
#endif
  const int16x8_t w = vreinterpretq_s16_s32(weights.raw);
  const int16x4_t a = vreinterpret_s16_s32(inputs);
  return Ints(vmlal_high_lane_s16(vmlal_lane_s16(sums.raw, vget_low_s16(w), a, 0), w, a, 1));
}
#else
using Lane = Ints;

HWY_INLINE Lane load_lane(const std::byte* from) {
  return hn::Set(kI32, load_scalar<std::int32_t>(from));
}

template <bool kPairs>
HWY_INLINE Ints lane_weights(Ints weights) {
  return weights;
}

template <bool kPairs>
HWY_INLINE Ints add_lane_products(Ints sums, Lane inputs, Ints weights) {
  return kPairs ? add_pair_products(sums, inputs, weights)
                : add_group_products(sums, inputs, weights);
}
#endif

}  // namespace neurun::core::simd::NEURUN_SIMD
