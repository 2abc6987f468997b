#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Each input pixel is loaded once per kernel row, and added to every output that it belongs to.
template <class T, Index kTaps, Index kStep, Index kWidth>
void depthwise_block(const DepthwiseBlock& block) {
  constexpr Index kColumns = (kWidth - 1) * kStep + kTaps;
  constexpr Index kSize = sizeof(T);
  const DepthwiseBlock b = block;  // A copy, which no store can change.
  const float* weights = b.weights;
  const float* terms = b.terms;
  for (Index next = 0; next < b.channels; next += kLanes) {
    const Index channel = lesser(next, b.channels - kLanes) * kSize;
    const Index offset = b.offset + channel;
    Pack<Floats, kWidth> sums;
    unrolled<kWidth>([&]<Index kX>() NEURUN_ALWAYS_INLINE { sums[kX] = load(terms); });
    terms += kLanes;
    const std::byte* const* pixels = b.pixels;
    Index rows_left = b.rows;
    do {
      Pack<Floats, kTaps> w;
      unrolled<kTaps>([&]<Index kT>()
                          NEURUN_ALWAYS_INLINE { w[kT] = load(weights + kT * kLanes); });
      unrolled<kColumns>([&]<Index kColumn>() NEURUN_ALWAYS_INLINE {
        const Floats pixel = load_as_floats<T>(pixels[kColumn] + offset);
        unrolled<kTaps>([&]<Index kT>() NEURUN_ALWAYS_INLINE {
          constexpr Index kStart = kColumn - kT;
          if constexpr (kStart >= 0 && kStart % kStep == 0 && kStart / kStep < kWidth) {
            sums[kStart / kStep] = hn::MulAdd(pixel, w[kT], sums[kStart / kStep]);
          }
        });
      });
      pixels += kColumns;
      weights += kTaps * kLanes;
    } while (--rows_left != 0);

    if constexpr (kSize == 1) {
      const Floats last_bias = load(terms);
      const Floats scale = load(terms + kLanes);
      terms += 2 * kLanes;
      unrolled<kWidth>([&]<Index kX>()
                           NEURUN_ALWAYS_INLINE { sums[kX] = (sums[kX] + last_bias) * scale; });
    }
    store_finished<T, kWidth>(
        [&](Index x) NEURUN_ALWAYS_INLINE { return sums[x]; },
        [&](Index x) NEURUN_ALWAYS_INLINE { return b.out + channel + x * b.out_stride; }, b.finish,
        b.count);
  }
}

template <class T, Index kTaps, Index kStep>
constexpr DepthwiseKernel kDepthwise{
    kTaps,
    kStep,
    {depthwise_block<T, kTaps, kStep, DepthwiseKernel::kWidths[0]>,
     depthwise_block<T, kTaps, kStep, DepthwiseKernel::kWidths[1]>,
     depthwise_block<T, kTaps, kStep, DepthwiseKernel::kWidths[2]>,
     depthwise_block<T, kTaps, kStep, DepthwiseKernel::kWidths[3]>}};

template <class T>
constexpr std::array kDepthwiseFamily{kDepthwise<T, 7, 1>, kDepthwise<T, 5, 1>,
                                      kDepthwise<T, 5, 2>, kDepthwise<T, 3, 1>,
                                      kDepthwise<T, 3, 2>, kDepthwise<T, 1, 1>};

}  // namespace

void add_depthwise(Kernels& kernels) {
  kernels.depthwise = {kDepthwiseFamily<float>, kDepthwiseFamily<std::int8_t>,
                       kDepthwiseFamily<std::uint8_t>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
