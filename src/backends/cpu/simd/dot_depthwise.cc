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

/// Where a block of outputs lies, from one channel on.
struct DotBlock {
  const std::byte* planes;
  const std::byte* weights;
  std::byte* out;
  Index channel;
  Index count;
};

/// kWidth outputs of kVectors neighbouring vectors of channels, of which `count` are stored.
template <Index kTaps, Index kStep, Index kWidth, Index kVectors>
HWY_INLINE void dot_tile(const DotDepthwiseRow& row, const DotBlock& block) {
  constexpr Index kColumns = (kWidth - 1) * kStep + kTaps;
  auto sums = pack_of<kWidth * kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
    return load_ints(row.biases + block.channel + i % kVectors * kLanes);
  });
  const Index vector_size = row.plane_count * kTaps * kVectorSize;
  Index plane = 0;
  do {
    const auto w = pack_of<kVectors * kTaps>([&](Index i) NEURUN_ALWAYS_INLINE {
      return load_ints(block.weights + i / kTaps * vector_size +
                       (plane * kTaps + i % kTaps) * kVectorSize);
    });
    const std::byte* column = block.planes + row.plane_offsets[plane] + 4 * block.channel;
    unrolled<kColumns>([&]<Index kColumn>() NEURUN_ALWAYS_INLINE {
      const auto pixel = pack_of<kVectors>(
          [&](Index v) NEURUN_ALWAYS_INLINE { return load_ints(column + v * kVectorSize); });
      column += row.column_stride;
      unrolled<kVectors * kTaps>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        constexpr Index kStart = kColumn - kI % kTaps;
        if constexpr (kStart >= 0 && kStart % kStep == 0 && kStart / kStep < kWidth) {
          Ints& sum = sums[kStart / kStep * kVectors + kI / kTaps];
          sum = add_group_products(sum, pixel[kI / kTaps], w[kI]);
        }
      });
    });
  } while (++plane != row.plane_count);
  settle(sums);
  const auto scales = pack_of<kVectors>(
      [&](Index v) NEURUN_ALWAYS_INLINE { return load(row.scales + block.channel + v * kLanes); });
  const auto bytes = requantize_all(
      scale_all(sums, [&](Index i) NEURUN_ALWAYS_INLINE { return scales[i % kVectors]; }),
      row.finish);
  std::byte* out = block.out + block.channel;
  unrolled<kWidth>([&]<Index kX>() NEURUN_ALWAYS_INLINE {
    if (kX >= block.count) return;
    if constexpr (kVectors == 1) {
      store_quarter<kX % 4>(bytes[kX / 4], out);
    } else {
      store_half<kX % 2>(bytes[kX / 2], out);
    }
    out += row.out_stride;
  });
}

template <Index kTaps, Index kStep, Index kWidth>
HWY_INLINE void dot_block(const DotDepthwiseRow& row, Index first, Index count) {
  const Index vector_size = row.plane_count * kTaps * kVectorSize;
  DotBlock block{row.planes + first * kStep * row.column_stride, row.weights,
                 row.out + first * row.out_stride, 0, count};
  if constexpr (kRegisters == 32 && kTaps == 3) {
    for (; block.channel + 2 * kLanes <= row.channels; block.channel += 2 * kLanes) {
      dot_tile<kTaps, kStep, kWidth, 2>(row, block);
      block.weights += 2 * vector_size;
    }
  }
  for (Index next = block.channel; next < row.channels; next += kLanes) {
    block.channel = lesser(next, row.channels - kLanes);
    dot_tile<kTaps, kStep, kWidth, 1>(row, block);
    block.weights += vector_size;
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
  kernels.screen = nullptr;
  add_block_products(kernels);
  kernels.dot_depthwise = {interleave,
                           {{{dot_row<3, 1>, dot_row<3, 2>}, {dot_row<5, 1>, dot_row<5, 2>}}}};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
