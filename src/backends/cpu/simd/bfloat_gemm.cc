#include "backends/cpu/simd/float_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE Floats add_bfloat_products(Floats a, Floats w, Floats sums) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(w.raw));
  return sums;
}

void bfloat_gemm(const FloatGemm& gemm) {
  multiply_panel<FloatTiles<add_bfloat_products>>(gemm, kVectorSize);
}

void convert_to_bfloats(const std::byte* in, Index count, std::uint8_t /*flip*/, std::byte* out) {
  for (Index at = 0; at < count; at += kLanes) {
    const auto left = static_cast<unsigned>(lesser(count - at, kLanes));
    const auto lanes = static_cast<__mmask16>(_bzhi_u32(~0U, left));
    const __m256bh rounded = _mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(lanes, in + at * kFloatSize));
    _mm256_mask_storeu_epi16(out + at * 2, lanes, __builtin_bit_cast(__m256i, rounded));
  }
}

}  // namespace

void add_bfloat_gemm(Kernels& kernels) { kernels.bfloat = {convert_to_bfloats, bfloat_gemm}; }

}  // namespace neurun::core::simd::NEURUN_SIMD
