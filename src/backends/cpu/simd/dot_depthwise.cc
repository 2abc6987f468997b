#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

void interleave(const std::byte* const* given, Index count, std::uint8_t flip, std::byte* out) {
  const Pack<const std::byte*, 4> rows{given[0], given[1], given[2], given[3]};
  if (count < kVectorSize) {
    for (Index i = 0; i < 4 * count; ++i) out[i] = rows[i & 3][i >> 2] ^ std::byte{flip};
    return;
  }
  for (Index next = 0; next < count; next += kVectorSize) {
    const Index at = lesser(next, count - kVectorSize);
    const auto row = [&](Index i) NEURUN_ALWAYS_INLINE {
      return hn::Xor(load_bytes(rows[i] + at), hn::Set(kU8, flip));
    };
    store_interleaved({row(0), row(1), row(2), row(3)}, out + 4 * at);
  }
}

/// kWidth outputs from `first` on, of which `count` are stored.
template <Index kTaps, Index kStep, Index kWidth>
HWY_INLINE void dot_block(const DotDepthwiseRow& row, Index first, Index count) {
  constexpr Index kColumns = (kWidth - 1) * kStep + kTaps;
  const std::byte* weights = row.weights;
  const std::byte* planes = row.planes + first * kStep * row.column_stride;
  std::byte* out = row.out + first * row.out_stride;
  for (Index next = 0; next < row.channels; next += kLanes) {
    const Index channel = lesser(next, row.channels - kLanes);
    Pack<Ints, kWidth> sums;
    const Ints bias = load_ints(row.biases + channel);
    unrolled<kWidth>([&]<Index kX>() NEURUN_ALWAYS_INLINE { sums[kX] = bias; });
    Index plane = 0;
    do {
      Pack<Ints, kTaps> w;
      unrolled<kTaps>([&]<Index kT>()
                          NEURUN_ALWAYS_INLINE { w[kT] = load_ints(weights + kT * kVectorSize); });
      const std::byte* column = planes + row.plane_offsets[plane] + 4 * channel;
      unrolled<kColumns>([&]<Index kColumn>() NEURUN_ALWAYS_INLINE {
        const Ints pixel = load_ints(column);
        column += row.column_stride;
        unrolled<kTaps>([&]<Index kT>() NEURUN_ALWAYS_INLINE {
          constexpr Index kStart = kColumn - kT;
          if constexpr (kStart >= 0 && kStart % kStep == 0 && kStart / kStep < kWidth) {
            sums[kStart / kStep] = add_group_products(sums[kStart / kStep], pixel, w[kT]);
          }
        });
      });
      weights += kTaps * kVectorSize;
    } while (++plane != row.plane_count);
    const Floats scale = load(row.scales + channel);
    store_finished<std::uint8_t, kWidth>(
        [&](Index x) NEURUN_ALWAYS_INLINE { return hn::ConvertTo(kF32, sums[x]) * scale; },
        [&](Index x) NEURUN_ALWAYS_INLINE { return out + channel + x * row.out_stride; },
        row.finish, count);
  }
}

template <Index kTaps, Index kStep>
void dot_row(const DotDepthwiseRow& given) {
  const DotDepthwiseRow row = given;  // A copy, which no store can change.
  constexpr Index kWidest = DotDepthwiseRow::kWidest;
  Index first = 0;
  for (; first + kWidest <= row.count; first += kWidest) {
    dot_block<kTaps, kStep, kWidest>(row, first, kWidest);
  }
  const Index left = row.count - first;
  if (left > 6) {
    dot_block<kTaps, kStep, 7>(row, first, 7);
  } else if (left > 4) {
    dot_block<kTaps, kStep, 6>(row, first, left);
  } else if (left > 0) {
    dot_block<kTaps, kStep, 4>(row, first, left);
  }
}

}  // namespace

void add_dot_products(Kernels& kernels) {
  add_integer_gemm(kernels);
  kernels.dot_depthwise = {interleave,
                           {{{dot_row<3, 1>, dot_row<3, 2>}, {dot_row<5, 1>, dot_row<5, 2>}}}};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
