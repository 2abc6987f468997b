// How the float and the integer matrix product cut a panel's rows into register tiles.
#pragma once

#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {

inline constexpr Index kPanelVectors = kRegisters == 32 ? 4 : 2;
inline constexpr Index kMostPanelVectors = kRegisters == 32 ? 4 : 3;

/// Three quarters of the registers hold sums. More than 8 rows would run out of pointers.
constexpr Index most_tile_rows(Index vectors) { return lesser(kRegisters / 4 * 3 / vectors, 8); }

/// Rows [first, last), a whole number of tiles.
struct TileRun {
  Index first;
  Index last;
  const std::byte* prefetch;
  /// Bytes of the upcoming panel to fetch for each step along the rows.
  Index prefetch_step;
  Index owed = 0;
};

template <Index kRows>
HWY_INLINE Pack<const std::byte*, kRows> row_pointers(const GemmRows& rows, Index first) {
  Pack<const std::byte*, kRows> pointers;
  const auto set = [&](Index i, const std::byte* pointer) NEURUN_ALWAYS_INLINE {
    asm("" : "+r"(pointer));  // Keeps the compiler from going through vector registers.
    pointers[i] = pointer;
  };
  if (rows.row_offsets != nullptr) {
    unrolled<kRows>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      set(kI, rows.data + rows.row_offsets[first + kI]);
    });
  } else {
    set(0, rows.data + first * rows.row_stride);
    unrolled<kRows - 1>([&]<Index kI>()
                            NEURUN_ALWAYS_INLINE { set(kI + 1, pointers[kI] + rows.row_stride); });
  }
  return pointers;
}

/// The fewer the tiles, the more each step fetches. Over 8 lines at once would stall the products.
HWY_INLINE Index steps_per_fetch(Index bytes_per_step) {
  if (bytes_per_step > 32) return bytes_per_step > 64 ? 4 : 8;
  return bytes_per_step > 16 ? 16 : 32;
}

/// With 16 registers a step is so short that counting and jumping show, above all on a core that
/// two threads share. Arm loads four steps of a row at once. Only the tiles that do most of the
/// work are worth the code.
constexpr Index unrolling_for(Index rows, Index vectors) {
  const bool is_common = rows >= most_tile_rows(vectors) - (vectors > 1 ? 1 : 0);
  const bool gains = HWY_ARCH_ARM != 0 ? rows * (vectors + 1) <= kRegisters - 2 : kLanes == 8;
  return (is_common || (rows == 1 && vectors > 1 && kLanes == 8)) && gains ? 4 : 1;
}

/// Calls step(offset into the rows) for each kTogether of the steps along them, and meanwhile
/// fetches the upcoming panel. A prefetch in every step would take a load port that products need.
template <Index kUnrolled = 1, Index kTogether = 1, Index kStepSize = 4>
HWY_INLINE void for_each_step(const GemmRows& rows, TileRun& tiles, auto step,
                              auto unrolled_steps) {
  constexpr Index kSize = kTogether * kStepSize;
  Index segment = 0;
  do {
    Index at = rows.segments[segment];
    const Index end = at + rows.run * kStepSize;
    if constexpr (kUnrolled > 1) {
      constexpr Index kLines = kUnrolled / 4 + 1;
      const Index each = tiles.prefetch_step * (kUnrolled * kTogether / kLines);
      for (const Index last = each <= 64 ? end - kUnrolled * kSize : at - 1; at <= last;) {
        unrolled<kLines>([&]<Index>() NEURUN_ALWAYS_INLINE {
          __builtin_prefetch(tiles.prefetch, 0, 2);
          tiles.prefetch += each;
        });
        unrolled_steps(at);
        at += kUnrolled * kSize;
        asm("" : "+r"(at), "+r"(tiles.prefetch));  // Or their final values are worked out anew.
      }
      if (at == end) continue;
    }
    do {
      Index pause = end;
      if (tiles.prefetch_step != 0) {
        pause = lesser(at + steps_per_fetch(tiles.prefetch_step) * kStepSize, end);
        for (tiles.owed += ((pause - at) >> __builtin_ctzl(kStepSize)) * tiles.prefetch_step;
             tiles.owed > 0; tiles.owed -= 64) {
          __builtin_prefetch(tiles.prefetch, 0, 2);
          tiles.prefetch += 64;
        }
      }
      do {
        step(at);
        at += kSize;
      } while (at != pause);
    } while (at != end);
  } while (++segment != rows.segment_count);
}

template <Index kUnrolled = 1, Index kTogether = 1, Index kStepSize = 4>
HWY_INLINE void for_each_step(const GemmRows& rows, TileRun& tiles, auto step) {
  for_each_step<kUnrolled, kTogether, kStepSize>(
      rows, tiles, step, [&](Index at) NEURUN_ALWAYS_INLINE {
        unrolled<kUnrolled>([&]<Index kI>()
                                NEURUN_ALWAYS_INLINE { step(at + kI * kTogether * kStepSize); });
      });
}

/// Calls use<row>(read(row)) for each row. Arm's small cores wait for a load in order, so there it
/// is read a row ahead.
template <Index kRows>
HWY_INLINE void for_each_row(auto read, auto use) {
  constexpr Index kAhead = HWY_ARCH_ARM != 0 ? 1 : 0;
  Pack<decltype(read(0)), kRows> values;
  unrolled<kRows + kAhead>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    if constexpr (kR < kRows) values[kR] = read(kR);
    if constexpr (kR >= kAhead) use.template operator()<kR - kAhead>(values[kR - kAhead]);
  });
}

#if HWY_ARCH_ARM
template <int kLane>
HWY_INLINE Floats add_products_of_lane(Floats sums, Bytes inputs, Bytes weights) {
  // As an intrinsic, GCC 12 loads each lane by itself.
  asm("fmla %0.4s, %1.4s, %2.s[%3]"
      : "+w"(sums.raw)
      : "w"(weights.raw), "w"(inputs.raw), "i"(kLane));
  return sums;
}

#ifdef __ARM_FEATURE_DOTPROD
template <int kLane>
HWY_INLINE Ints add_products_of_lane(Ints sums, Bytes inputs, Bytes weights) {
  return Ints(vdotq_laneq_s32(sums.raw, vreinterpretq_s8_u8(weights.raw),
                              vreinterpretq_s8_u8(inputs.raw), kLane));
}
#endif

/// The compiler would load two at once, and so not before both registers are free.
HWY_INLINE Bytes load_alone(const std::byte* from) {
  Bytes bytes;
  asm("ldr %q0, %1"
      : "=w"(bytes.raw)
      : "m"(*reinterpret_cast<const Pack<std::byte, kVectorSize>*>(from)));
  return bytes;
}

/// Four steps, whose inputs are the lanes of one vector for each row. Moves the weights on.
template <Index kRows, Index kVectors, class Vector>
HWY_INLINE void add_four_steps(Pack<Vector, kRows * kVectors>& sums,
                               const Pack<const std::byte*, kRows>& rows, Index at,
                               const std::byte*& weights) {
  const auto inputs =
      pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return load_bytes(rows[r] + at); });
  for_each_row<4 * kVectors>(
      [&](Index i) NEURUN_ALWAYS_INLINE { return load_alone(weights + i * kVectorSize); },
      [&]<Index kI>(Bytes w) NEURUN_ALWAYS_INLINE {
        unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
          Vector& sum = sums[kR * kVectors + kI % kVectors];
          sum = add_products_of_lane<kI / kVectors>(sum, inputs[kR], w);
        });
      });
  weights += 4 * kVectors * kVectorSize;
}
#endif

/// for_each_step() for a tile of floats or dot products, unrolled if it pays.
template <Index kRows, Index kVectors>
HWY_INLINE void for_each_tile_step(const GemmRows& all, TileRun& tiles,
                                   [[maybe_unused]] const Pack<const std::byte*, kRows>& rows,
                                   [[maybe_unused]] const std::byte*& weights,
                                   [[maybe_unused]] auto& sums, auto step) {
#if HWY_ARCH_ARM
  for_each_step<unrolling_for(kRows, kVectors)>(
      all, tiles, step, [&](Index at) NEURUN_ALWAYS_INLINE {
        add_four_steps<kRows, kVectors>(sums, rows, at, weights);
      });
#else
  for_each_step<unrolling_for(kRows, kVectors)>(all, tiles, step);
#endif
}

/// For weights that are read once, kSize bytes in each step. The processor's own fetching stops at
/// the end of each page.
template <Index kSize>
HWY_INLINE void fetch_stream(const std::byte* weights) {
  constexpr Index kAhead = 4096;
  unrolled<(kSize + 63) / 64>([&]<Index kLine>() NEURUN_ALWAYS_INLINE {
    __builtin_prefetch(weights + kAhead + kLine * 64);
  });
}

/// A row or two wait for memory, which bursts of fetches leave idle in between. If so this cancels
/// those, and the tile is to call fetch_stream() instead.
template <Index kRows>
HWY_INLINE bool turn_to_streaming(const GemmRows& rows, TileRun& tiles) {
  if (kRows > 2 || rows.count != kRows || tiles.prefetch_step == 0) return false;
  tiles.prefetch_step = 0;
  return true;
}

/// The column at which a panel's vector starts.
template <Index kVectors>
HWY_INLINE Index panel_column(Index vector, Index width) {
  return kVectors == 1 || vector < kVectors - 1 ? vector * kLanes : width - kLanes;
}

template <class Tiles, Index kVectors, Index kMostRows = most_tile_rows(kVectors), class Gemm>
HWY_INLINE void multiply_panel_of(const Gemm& gemm, Index vector_size) {
  using Multiply = void (*)(const Gemm&, TileRun);
  static constexpr auto kByRows = []<Index... kI>(std::integer_sequence<Index, kI...>) {
    return Pack<Multiply, kMostRows>{&Tiles::template multiply<kI + 1, kVectors>...};
  }(std::make_integer_sequence<Index, kMostRows>());
  const auto run = [&](Index rows, const TileRun& tiles)
                       NEURUN_ALWAYS_INLINE { kByRows[rows - 1](gemm, tiles); };
  // Tiles of nearly equal height, since a last one of a row or two could not fill the pipeline.
  const Index count = gemm.rows.count;
  if (count == 0) return;
  const bool fetches = gemm.panel.upcoming != nullptr;
  // Unrolled tiles always fetch something, and a null address would cost a walk of the page tables.
  const std::byte* upcoming = fetches ? gemm.panel.upcoming : gemm.panel.weights;
  if (count <= kMostRows && !fetches) return run(count, {0, count, upcoming, 0});
  const Index tiles = (count + kMostRows - 1) / kMostRows;
  const Index rows = (count + tiles - 1) / tiles;
  const Index tall_tiles = count - tiles * (rows - 1);
  const Index step = fetches ? (kVectors * vector_size + tiles - 1) / tiles : 0;
  const Index depth = gemm.rows.segment_count * gemm.rows.run;
  run(rows, {0, tall_tiles * rows, upcoming, step});
  if (tall_tiles < tiles)
    run(rows - 1, {tall_tiles * rows, count, upcoming + tall_tiles * depth * step, step});
}

/// Calls Tiles::multiply<rows, vectors>(gemm, run) for all the rows. `vector_size` is the bytes of
/// weights that a vector takes for one step.
template <class Tiles, class Gemm>
void multiply_panel(const Gemm& gemm, Index vector_size) {
  const Index vectors = (gemm.panel.width + kLanes - 1) / kLanes;
  unrolled<kMostPanelVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    if (vectors == kI + 1) multiply_panel_of<Tiles, kI + 1>(gemm, vector_size);
  });
}

}  // namespace neurun::core::simd::NEURUN_SIMD
