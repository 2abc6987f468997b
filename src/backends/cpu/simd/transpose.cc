#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kSide = 4;

HWY_INLINE void transpose_square(const std::byte* in, Index in_stride, std::byte* out,
                                 Index out_stride) {
  const hn::Full128<std::uint32_t> words;
  const hn::Full128<std::uint64_t> pairs;
  const auto row = [&](Index i) NEURUN_ALWAYS_INLINE {
    return hn::LoadU(words, reinterpret_cast<const std::uint32_t*>(in + i * in_stride));
  };
  const auto write = [&](Index i, auto top, auto bottom) NEURUN_ALWAYS_INLINE {
    const auto a = hn::BitCast(pairs, top);
    const auto b = hn::BitCast(pairs, bottom);
    hn::StoreU(hn::BitCast(words, hn::InterleaveLower(pairs, a, b)), words,
               reinterpret_cast<std::uint32_t*>(out + i * out_stride));
    hn::StoreU(hn::BitCast(words, hn::InterleaveUpper(pairs, a, b)), words,
               reinterpret_cast<std::uint32_t*>(out + (i + 1) * out_stride));
  };
  const auto r0 = row(0);
  const auto r1 = row(1);
  const auto r2 = row(2);
  const auto r3 = row(3);
  write(0, hn::InterleaveLower(words, r0, r1), hn::InterleaveLower(words, r2, r3));
  write(2, hn::InterleaveUpper(words, r0, r1), hn::InterleaveUpper(words, r2, r3));
}

void transpose(const std::byte* in, Index in_stride, Index rows, Index columns, std::byte* out,
               Index out_stride) {
  if (rows < kSide || columns < kSide) {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) {
        __builtin_memcpy(out + c * out_stride + r * 4, in + r * in_stride + c * 4, 4);
      }
    }
    return;
  }
  constexpr Index kBand = 16;  // Rows that fill a cache line of the output.
  for (Index band = 0; band < rows; band += kBand) {
    for (Index next_column = 0; next_column < columns; next_column += kSide) {
      const Index c = lesser(next_column, columns - kSide);
      for (Index next_row = band; next_row < lesser(band + kBand, rows); next_row += kSide) {
        const Index r = lesser(next_row, rows - kSide);
        transpose_square(in + r * in_stride + c * 4, in_stride, out + c * out_stride + r * 4,
                         out_stride);
      }
    }
  }
}

}  // namespace

void add_transpose(Kernels& kernels) { kernels.transpose = transpose; }

}  // namespace neurun::core::simd::NEURUN_SIMD
