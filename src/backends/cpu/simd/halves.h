// Floats that are held in 16 bits.
#pragma once

#include "backends/cpu/simd/rare_functions.h"

namespace neurun::core::simd::NEURUN_SIMD {

inline constexpr Index kHalvesSize = kVectorSize / 2;

struct Float16 {
  HWY_INLINE static Floats widen(const std::byte* from) {
#if HWY_ARCH_ARM
    return Floats(
        vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const std::uint16_t*>(from)))));
#elif HWY_TARGET <= HWY_AVX3
    return Floats{_mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)))};
#elif defined(__F16C__)
    return Floats{_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))};
#else
    return widen_half(load_widened<std::uint16_t>(from));
#endif
  }
  HWY_INLINE static Ints narrow(Floats value) { return narrow_to_half(value); }
};

struct BFloat16 {
  HWY_INLINE static Floats widen(const std::byte* from) {
    return hn::BitCast(kF32, hn::ShiftLeft<16>(load_widened<std::uint16_t>(from)));
  }
  HWY_INLINE static Ints narrow(Floats value) {
    return hn::ShiftRight<16>(hn::BitCast(kI32, value));
  }
};

}  // namespace neurun::core::simd::NEURUN_SIMD
