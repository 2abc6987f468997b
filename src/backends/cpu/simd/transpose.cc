#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// A square of T whose rows are 16 bytes. Interleaving the upper half's rows with the lower's, once
/// for each bit of an index, swaps the row's index with the column's.
template <class T>
HWY_INLINE void transpose_square(const std::byte* in, Index in_stride, std::byte* out,
                                 Index out_stride) {
  constexpr Index kSide = 16 / sizeof(T);
  const hn::Full128<T> tag;
  auto rows = pack_of<kSide>([&](Index i) NEURUN_ALWAYS_INLINE {
    return hn::LoadU(tag, reinterpret_cast<const T*>(in + i * in_stride));
  });
  unrolled<__builtin_ctzl(kSide)>([&]<Index kRound>() NEURUN_ALWAYS_INLINE {
    const auto next = pack_of<kSide>([&](Index i) NEURUN_ALWAYS_INLINE {
      const auto a = rows[i / 2];
      const auto b = rows[i / 2 + kSide / 2];
      return i % 2 == 0 ? hn::InterleaveLower(tag, a, b) : hn::InterleaveUpper(tag, a, b);
    });
    unrolled<kSide>([&]<Index kI>() NEURUN_ALWAYS_INLINE { rows[kI] = next[kI]; });
  });
  unrolled<kSide>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    hn::StoreU(rows[kI], tag, reinterpret_cast<T*>(out + kI * out_stride));
  });
}

/// Between dense pixels of a few channels, and a plane for each channel.
template <class T, Index kChannels, bool kToPlanes>
HWY_INLINE void move_channels(const std::byte* __restrict in, Index pixels, Index plane_stride,
                              std::byte* __restrict out) {
  constexpr Index kSize = sizeof(T);
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    unrolled<kChannels>([&]<Index kChannel>() NEURUN_ALWAYS_INLINE {
      const Index in_pixels = (pixel * kChannels + kChannel) * kSize;
      const Index in_planes = kChannel * plane_stride + pixel * kSize;
      __builtin_memcpy(out + (kToPlanes ? in_planes : in_pixels),
                       in + (kToPlanes ? in_pixels : in_planes), kSize);
    });
  }
}

/// For a matrix with a side that fills no square.
template <class T>
void transpose_narrow(const std::byte* in, Index in_stride, Index rows, Index columns,
                      std::byte* out, Index out_stride) {
  constexpr Index kSize = sizeof(T);
  constexpr Index kSide = 16 / kSize;
  bool is_done = false;
  unrolled<lesser(kSide - 2, 3)>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    constexpr Index kChannels = kI + 2;
    if (columns == kChannels && in_stride == kChannels * kSize) {
      move_channels<T, kChannels, true>(in, rows, out_stride, out);
      is_done = true;
    } else if (rows == kChannels && out_stride == kChannels * kSize) {
      move_channels<T, kChannels, false>(in, columns, in_stride, out);
      is_done = true;
    }
  });
  if (is_done) return;
  const auto copy = [&](Index r, Index c) NEURUN_ALWAYS_INLINE {
    __builtin_memcpy(out + c * out_stride + r * kSize, in + r * in_stride + c * kSize, kSize);
  };
  // The long side is the inner loop, in pieces that stay in the cache for all of the short one.
  constexpr Index kPiece = 256;
  for (Index first = 0; first < greater(rows, columns); first += kPiece) {
    const Index end = lesser(first + kPiece, greater(rows, columns));
    for (Index i = 0; i < lesser(rows, columns); ++i) {
      if (rows < columns) {
        for (Index c = first; c < end; ++c) copy(i, c);
      } else {
        for (Index r = first; r < end; ++r) copy(r, i);
      }
    }
  }
}

/// Each element so many times over. A store may run into the next element's, which then mends that.
template <class T>
void repeat_each(const std::byte* in, Index count, Index copies, std::byte* out) {
  constexpr Index kSize = sizeof(T);
  const hn::ScalableTag<T> tag;
  const Index run = copies * kSize;
  const Index safe = count - (kVectorSize + run - 1) / run;
  Index i = 0;
  for (; i < safe; ++i) {
    const Bytes all = hn::BitCast(kU8, hn::Set(tag, load_scalar<T>(in + i * kSize)));
    store(all, out + i * run);
    for (Index at = kVectorSize; at < run; at += kVectorSize) store(all, out + i * run + at);
  }
  for (; i < count; ++i) {
    for (Index at = 0; at < run; at += kSize)
      __builtin_memcpy(out + i * run + at, in + i * kSize, kSize);
  }
}

template <class T>
void transpose(const std::byte* in, Index in_stride, Index rows, Index columns, std::byte* out,
               Index out_stride) {
  constexpr Index kSize = sizeof(T);
  constexpr Index kSide = 16 / kSize;
  if (in_stride == 0 && out_stride == rows * kSize && rows >= lesser(5, kSide))
    return repeat_each<T>(in, columns, rows, out);
  if (rows < kSide || columns < kSide)
    return transpose_narrow<T>(in, in_stride, rows, columns, out, out_stride);
  constexpr Index kBand = 64 / kSize;  // Rows that fill a cache line of the output.
  for (Index band = 0; band < rows; band += kBand) {
    for (Index next_column = 0; next_column < columns; next_column += kSide) {
      const Index c = lesser(next_column, columns - kSide);
      for (Index next_row = band; next_row < lesser(band + kBand, rows); next_row += kSide) {
        const Index r = lesser(next_row, rows - kSide);
        transpose_square<T>(in + r * in_stride + c * kSize, in_stride,
                            out + c * out_stride + r * kSize, out_stride);
      }
    }
  }
}

}  // namespace

void add_transpose(Kernels& kernels) {
  kernels.transpose = transpose<std::uint32_t>;
  kernels.transpose_bytes = transpose<std::uint8_t>;
  kernels.transpose_shorts = transpose<std::uint16_t>;
  kernels.transpose_longs = transpose<std::uint64_t>;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
