// Float products whose weights are held in 16 bits, and widened as they are read.
#include "backends/cpu/simd/float_tiles.h"
#include "backends/cpu/simd/halves.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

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
