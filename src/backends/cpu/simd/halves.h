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
  HWY_INLINE static void write(Floats x, std::byte* bytes) {
    auto* to = reinterpret_cast<std::int16_t*>(bytes);
#if HWY_ARCH_ARM
    vst1_s16(to, vreinterpret_s16_f16(vcvt_f16_f32(x.raw)));
#elif HWY_TARGET <= HWY_AVX3
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                        _mm512_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT));
#elif HWY_TARGET == HWY_AVX2
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT));
#else
    const hn::Rebind<std::int16_t, decltype(kI32)> narrow;
    hn::StoreU(hn::DemoteTo(narrow, narrow_to_half(x)), narrow, to);
#endif
  }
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
