// Float products whose weights are held in 16 bits, and widened as they are read.
#include "backends/cpu/simd/float_tiles.h"
#include "backends/cpu/simd/rare_functions.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kHalvesSize = kVectorSize / 2;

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

template <class Half>
bool narrow_exactly(const std::byte* floats, Index vectors, std::byte* halves) {
  const hn::Rebind<std::int16_t, decltype(kI32)> narrow;
  Ints changes = hn::Zero(kI32);
  for (Index i = 0; i < vectors; ++i, floats += kVectorSize, halves += kHalvesSize) {
    hn::StoreU(hn::DemoteTo(narrow, Half::narrow(load(floats))), narrow,
               reinterpret_cast<std::int16_t*>(halves));
    changes = hn::Or(changes, hn::Xor(hn::BitCast(kI32, Half::widen(halves)), load_ints(floats)));
  }
  return hn::AllTrue(kI32, changes == hn::Zero(kI32));
}

/// The first rows of a panel. With kKeeps it leaves the weights in `widened` for the others.
template <class Half, Index kRows, Index kVectors, bool kKeeps>
HWY_NOINLINE void multiply_half_tile(const FloatGemm& gemm, std::byte* widened) {
  const auto rows = row_pointers<kRows>(gemm.rows, 0);
  auto sums = initial_float_sums<kRows, kVectors>(gemm);
  const std::byte* weights = gemm.panel.weights;
  TileRun tile{0, kRows, nullptr, 0};
  for_each_step(gemm.rows, tile, [&](Index at) NEURUN_ALWAYS_INLINE {
    const auto w = pack_of<kVectors>(
        [&](Index v) NEURUN_ALWAYS_INLINE { return Half::widen(weights + v * kHalvesSize); });
    if constexpr (kKeeps) {
      unrolled<kVectors>([&]<Index kV>()
                             NEURUN_ALWAYS_INLINE { store(w[kV], widened + kV * kVectorSize); });
      widened += kVectors * kVectorSize;
    } else {
      fetch_stream<kVectors * kHalvesSize>(weights);
    }
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      const Floats a = splat(load_scalar<float>(rows[kR] + at));
      unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        sums[kR * kVectors + kV] = hn::MulAdd(a, w[kV], sums[kR * kVectors + kV]);
      });
    });
    weights += kVectors * kHalvesSize;
  });
  store_float_tile<kRows, kVectors>(gemm, 0, sums);
}

template <class Half>
void half_gemm(const FloatGemm& gemm, std::byte* widened) {
  constexpr Index kMostRows = HalfGemmKernels::kMostRows;
  const Index vectors = (gemm.panel.width + kLanes - 1) / kLanes;
  unrolled<kMostPanelVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
    if (vectors != kV + 1) return;
    if (gemm.rows.count > kMostRows)
      multiply_half_tile<Half, kMostRows, kV + 1, true>(gemm, widened);
    unrolled<kMostRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      if (gemm.rows.count == kR + 1) multiply_half_tile<Half, kR + 1, kV + 1, false>(gemm, nullptr);
    });
  });
}

}  // namespace

void add_half_gemm(Kernels& kernels) {
  kernels.bfloat16_weights = {narrow_exactly<BFloat16>, half_gemm<BFloat16>};
  kernels.float16_weights = {narrow_exactly<Float16>, half_gemm<Float16>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
