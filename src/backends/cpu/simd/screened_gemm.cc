#include "backends/cpu/simd/integer_tiles.h"
#include "backends/cpu/simd/screen.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kWordSize = 4;

/// Calls visit(vector, offset) for one vector in every `stride`. The last is filled with zeros.
HWY_INLINE void for_each_vector(const ScreenInput& input, Index stride, auto visit) {
  const std::byte* data = input.data;
  const Index size = input.size;
  const Bytes flip = hn::Set(kU8, input.flip);
  Index at = 0;
  for (; at + kVectorSize <= size; at += stride * kVectorSize)
    visit(hn::Xor(load_bytes(data + at), flip), at);
  if (at >= size) return;
  const Ints rest = hn::VecFromMask(kI32, hn::FirstN(kI32, (size - at) / kWordSize));
  const Bytes last{_mm256_maskload_epi32(reinterpret_cast<const int*>(data + at), rest.raw)};
  visit(hn::Xor(last, flip), at);
}

/// For each half of each word, the products of its unsigned inputs and signed weights.
HWY_INLINE Shorts half_products(Ints inputs, Ints weights) {
  return Shorts{_mm256_maddubs_epi16(inputs.raw, weights.raw)};
}

HWY_INLINE Ints ones() { return hn::Set(kI32, 0x01010101); }

/// All bits are set in each word that passes.
template <ShortSums kShortSums>
HWY_INLINE Ints passing_words(Bytes unshifted, Bytes shift) {
  const hn::ScalableTag<std::uint16_t> halves;
  const Ints shifted = hn::BitCast(kI32, hn::SaturatedSub(unshifted, shift));
  auto sums = hn::BitCast(halves, half_products(shifted, ones()));
  if constexpr (kShortSums == ShortSums::kHalvesOfTwoWords) {
    const hn::ScalableTag<std::uint64_t> twos;
    sums = sums + hn::BitCast(halves, hn::ShiftLeft<32>(hn::BitCast(twos, sums)));
  }
  const Ints above = hn::BitCast(kI32, hn::SaturatedSub(sums, hn::Set(halves, 256)));
  const Ints below = hn::BitCast(kI32, hn::SaturatedSub(shift, unshifted));
  return hn::VecFromMask(kI32, hn::Or(above, below) == hn::Zero(kI32));
}

HWY_INLINE std::uint8_t failing_bits(Ints passing) {
  return static_cast<std::uint8_t>(~_mm256_movemask_ps(_mm256_castsi256_ps(passing.raw)));
}

void sample_words(const ScreenInput& input, Index stride, ScreenSample& sample) {
  const Bytes shift = hn::Set(kU8, input.shift);
  ScreenSample seen = sample;
  for_each_vector(input, stride, [&](Bytes bytes, Index /*at*/) NEURUN_ALWAYS_INLINE {
    seen.words += kLanes;
    seen.failing_alone +=
        __builtin_popcount(failing_bits(passing_words<ShortSums::kHalves>(bytes, shift)));
    seen.failing_in_twos +=
        __builtin_popcount(failing_bits(passing_words<ShortSums::kHalvesOfTwoWords>(bytes, shift)));
  });
  sample = seen;
}

template <ShortSums kShortSums>
HWY_INLINE void screen_for(const ScreenInput& input, std::byte* passed, std::uint8_t* failed) {
  const Bytes shift = hn::Set(kU8, input.shift);
  for_each_vector(input, 1, [&](Bytes bytes, Index at) NEURUN_ALWAYS_INLINE {
    const Ints passing = passing_words<kShortSums>(bytes, shift);
    store(hn::And(passing, hn::BitCast(kI32, hn::SaturatedSub(bytes, shift))), passed + at);
    *failed++ = failing_bits(passing);
  });
}

void screen_words(const ScreenInput& input, ShortSums short_sums, std::byte* passed,
                  std::uint8_t* failed) {
  if (short_sums == ShortSums::kHalves)
    return screen_for<ShortSums::kHalves>(input, passed, failed);
  screen_for<ShortSums::kHalvesOfTwoWords>(input, passed, failed);
}

void widen_words(const ScreenInput& input, std::byte* even, std::byte* odd) {
  const hn::ScalableTag<std::uint16_t> halves;
  const Shorts shift = hn::Set(kI16, input.shift);
  for_each_vector(input, 1, [&](Bytes bytes, Index at) NEURUN_ALWAYS_INLINE {
    const auto pairs = hn::BitCast(halves, bytes);
    store(hn::BitCast(kI16, hn::And(pairs, hn::Set(halves, 0xff))) - shift, even + at);
    store(hn::BitCast(kI16, hn::ShiftRight<8>(pairs)) - shift, odd + at);
  });
}

HWY_INLINE Ints even_weights(Ints weights) {
  return hn::BitCast(kI32, half_products(hn::Set(kI32, 0x00010001), weights));
}
HWY_INLINE Ints odd_weights(Ints weights) {
  return hn::BitCast(kI32, hn::ShiftRight<8>(hn::BitCast(kI16, weights)));
}

HWY_INLINE Ints add_halves(Ints sums, Shorts halves) {
  return add_pair_products(sums, hn::BitCast(kI32, halves), hn::Set(kI32, 0x00010001));
}

// Two words at a time leave no register for the ones, nor for three vectors' weights.

using Stored = Pack<std::int16_t, 2 * kLanes>;
alignas(kVectorSize) constexpr Stored kShortOnes{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

HWY_INLINE Ints add_halves_in_place(Ints sums, Shorts halves) {
  asm("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sums.raw), "+x"(halves.raw)
      : "m"(kShortOnes));
  return sums;
}

HWY_INLINE Shorts half_products(Ints inputs, const std::byte* weights) {
  Shorts halves;
  asm("vpmaddubsw %2, %1, %0"
      : "=x"(halves.raw)
      : "x"(inputs.raw), "m"(*reinterpret_cast<const Stored*>(weights)));
  return halves;
}

template <Index kRows, Index kVectors>
struct ScreenedTile {
  static constexpr Index kStepWeights = kVectors * kVectorSize;

  Pack<const std::byte*, kRows> rows;
  Pack<Ints, kRows * kVectors> sums;
  const std::byte* weights;

  [[nodiscard]] HWY_INLINE Pack<Ints, kVectors> load_weights(Index step, auto change) const {
    return pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
      Ints w = change(load_ints(weights + step * kStepWeights + v * kVectorSize));
      asm("" : "+x"(w.raw));  // Keeps the compiler from loading it again for each row.
      return w;
    });
  }

  HWY_INLINE void add_rows(Index at, const Pack<Ints, kVectors>& w, auto add) {
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      const Ints a = load_lane(rows[kR] + at);
      unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        sums[kR * kVectors + kV] = add(sums[kR * kVectors + kV], a, w[kV]);
      });
    });
  }

  HWY_INLINE void add_widened_word(Index at, Index odd_plane) {
    const auto add = [](Ints sum, Ints a, Ints w)
                         NEURUN_ALWAYS_INLINE { return add_pair_products(sum, a, w); };
    add_rows(at, load_weights(0, [](Ints w) NEURUN_ALWAYS_INLINE { return even_weights(w); }), add);
    add_rows(at + odd_plane,
             load_weights(0, [](Ints w) NEURUN_ALWAYS_INLINE { return odd_weights(w); }), add);
    weights += kStepWeights;
  }

  HWY_INLINE void add_word(Index at) {
    add_rows(at, load_weights(0, kAsItIs), [](Ints sum, Ints a, Ints w) NEURUN_ALWAYS_INLINE {
      return add_halves(sum, half_products(a, w));
    });
    weights += kStepWeights;
  }

  HWY_INLINE void add_two_words(Index at) {
    const auto weights_of = [&](Index step) NEURUN_ALWAYS_INLINE {
      if constexpr (kVectors == 2) {
        return load_weights(step, kAsItIs);
      } else {
        return pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
          return weights + step * kStepWeights + v * kVectorSize;
        });
      }
    };
    const auto first = weights_of(0);
    const auto second = weights_of(1);
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      const Ints a = load_lane(rows[kR] + at);
      const Ints b = load_lane(rows[kR] + at + kWordSize);
      unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        Ints& sum = sums[kR * kVectors + kV];
        sum = add_halves_in_place(sum, half_products(a, first[kV]) + half_products(b, second[kV]));
      });
    });
    weights += 2 * kStepWeights;
  }

  /// Calls for_each<steps worth unrolling, words in a step>(add a step) as the screening needs.
  HWY_INLINE void add_all(const Screening& screening, auto for_each) {
    if (screening.short_sums == ShortSums::kHalvesOfTwoWords) {
      for_each.template operator()<2, 2>([&](Index at) NEURUN_ALWAYS_INLINE { add_two_words(at); });
    } else if (screening.short_sums == ShortSums::kHalves) {
      for_each.template operator()<4, 1>([&](Index at) NEURUN_ALWAYS_INLINE { add_word(at); });
    } else {
      const Index odd_plane = screening.odd_plane;
      for_each.template operator()<2, 1>(
          [&](Index at) NEURUN_ALWAYS_INLINE { add_widened_word(at, odd_plane); });
    }
  }

  static constexpr auto kAsItIs = [](Ints w) NEURUN_ALWAYS_INLINE { return w; };
};

constexpr Index most_screened_rows(Index vectors) { return vectors == 2 ? 4 : 3; }

/// Whether a product is as a 1x1 layer's mostly are. Their rows can be so short that all the tests
/// around a tile take a fifth of its time.
HWY_INLINE bool is_plain(const IntegerGemm& gemm) {
  return gemm.rows.row_offsets == nullptr && gemm.rows.segment_count == 1 &&
         gemm.rows.segments[0] == 0 && gemm.panel.width == 2 * kLanes && gemm.scales != nullptr &&
         gemm.float_bias == nullptr && gemm.row_factors == nullptr;
}

struct ScreenedTiles {
  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const IntegerGemm& gemm, TileRun tiles) {
    const Screening& screening = *gemm.rows.screening;
    if constexpr (kVectors == 2 && kRows == most_screened_rows(kVectors)) {
      if (is_plain(gemm)) {
        if (screening.short_sums == ShortSums::kHalvesOfTwoWords)
          return run_plain<ShortSums::kHalvesOfTwoWords>(gemm, tiles);
        if (screening.short_sums == ShortSums::kHalves)
          return run_plain<ShortSums::kHalves>(gemm, tiles);
        return run_plain<ShortSums::kNone>(gemm, tiles);
      }
    }
    run<kRows, kVectors>(gemm, screening, tiles);
  }

  /// On copies from which the compiler can tell what they hold.
  template <ShortSums kShortSums>
  HWY_NOINLINE static void run_plain(const IntegerGemm& gemm, TileRun tiles) {
    static constexpr Index kStart = 0;
    IntegerGemm plain = gemm;
    plain.rows.row_offsets = nullptr;
    plain.rows.segment_count = 1;
    plain.rows.segments = &kStart;
    plain.panel.width = 2 * kLanes;
    plain.float_bias = nullptr;
    plain.row_factors = nullptr;
    if (plain.scales == nullptr) __builtin_unreachable();
    Screening screening = *gemm.rows.screening;
    screening.short_sums = kShortSums;
    run<most_screened_rows(2), 2>(plain, screening, tiles);
  }

  template <Index kRows, Index kVectors>
  HWY_INLINE static void run(const IntegerGemm& gemm, const Screening& screening, TileRun tiles) {
    constexpr Index kSize = kVectors * kVectorSize;
    const bool streams = turn_to_streaming<kRows>(gemm.rows, tiles);
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      ScreenedTile<kRows, kVectors> tile{
          row_pointers<kRows>(gemm.rows, first),
          pack_of<kRows * kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
            return load_ints(screening.slots + screening.row_slots[first + i / kVectors] * kSize +
                             i % kVectors * kVectorSize);
          }),
          gemm.panel.weights};
      add_row_biases<kRows, kVectors>(gemm, first, tile.sums);
      const auto for_each = [&]<Index kUnrolled, Index kWords>(auto add) NEURUN_ALWAYS_INLINE {
        for_each_step<kRows == most_screened_rows(kVectors) ? kUnrolled : 1, kWords>(
            gemm.rows, tiles, [&](Index at) NEURUN_ALWAYS_INLINE {
              if (kRows <= 2 && streams) fetch_stream<kWords * kSize>(tile.weights);
              add(at);
            });
        settle(tile.sums);
      };
      tile.add_all(screening, for_each);
      end_integer_tile<kRows, kVectors, most_screened_rows(kVectors)>(gemm, first, tile.sums);
    }
  }
};

template <Index kVectors>
HWY_INLINE void add_large_word(const LargeWord& word, const std::byte* panel,
                               Pack<Ints, kVectors>& sums) {
  const Ints even = load_lane(reinterpret_cast<const std::byte*>(&word.byte_0));
  const Ints odd = load_lane(reinterpret_cast<const std::byte*>(&word.byte_1));
  const std::byte* weights = panel + word.step * kVectors * kVectorSize;
  unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
    const Ints w = load_ints(weights + kV * kVectorSize);
    sums[kV] =
        add_pair_products(add_pair_products(sums[kV], even, even_weights(w)), odd, odd_weights(w));
  });
}

template <Index kVectors>
HWY_INLINE void fill_slots(const IntegerGemm& gemm) {
  constexpr Index kSize = kVectors * kVectorSize;
  const Screening screening = *gemm.rows.screening;  // A copy, which no store can change.
  const std::byte* panel = gemm.panel.weights;
  const auto fill = [&](Index slot, const Pack<Ints, kVectors>& sums) NEURUN_ALWAYS_INLINE {
    std::byte* to = screening.slots + slot * kSize;
    unrolled<kVectors>([&]<Index kV>()
                           NEURUN_ALWAYS_INLINE { store(sums[kV], to + kV * kVectorSize); });
  };
  fill(0, pack_of<kVectors>([&](Index v)
                                NEURUN_ALWAYS_INLINE { return column_biases<kVectors>(gemm, v); }));
  for (Index i = 0; i < screening.large_word_count; ++i) {
    const LargeWord& word = screening.large_words[i];
    const std::byte* from = screening.slots + word.from * kSize;
    auto sums = pack_of<kVectors>(
        [&](Index v) NEURUN_ALWAYS_INLINE { return load_ints(from + v * kVectorSize); });
    add_large_word(word, panel, sums);
    fill(word.to, sums);
  }
}

template <Index kVectors>
HWY_NOINLINE void multiply_screened_rows(const IntegerGemm& gemm) {
  fill_slots<kVectors>(gemm);
  multiply_panel_of<ScreenedTiles, kVectors, most_screened_rows(kVectors)>(gemm, kVectorSize);
}

/// One run alone, whose panel takes less time than slots and tiles would.
template <Index kVectors>
HWY_NOINLINE void multiply_screened_run(const IntegerGemm& gemm) {
  const Screening& screening = *gemm.rows.screening;
  ScreenedTile<1, kVectors> tile{row_pointers<1>(gemm.rows, 0),
                                 pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
                                   return column_biases<kVectors>(gemm, v);
                                 }),
                                 gemm.panel.weights};
  tile.rows[0] += gemm.rows.segments[0];
  add_row_biases<1, kVectors>(gemm, 0, tile.sums);
  const Index end = gemm.rows.run * kWordSize;
  const bool streams = gemm.panel.upcoming != nullptr;
  const auto for_each = [&]<Index, Index kWords>(auto add) NEURUN_ALWAYS_INLINE {
    constexpr Index kTogether = 4;
    Index at = 0;
    for (; at + kTogether * kWordSize <= end; at += kTogether * kWordSize) {
      if (streams) fetch_stream<kTogether * kVectors * kVectorSize>(tile.weights);
      unrolled<kTogether / kWords>([&]<Index kI>()
                                       NEURUN_ALWAYS_INLINE { add(at + kI * kWords * kWordSize); });
    }
    for (; at < end; at += kWords * kWordSize) add(at);
  };
  tile.add_all(screening, for_each);
  for (Index i = 0; i < screening.large_word_count; ++i)
    add_large_word(screening.large_words[i], gemm.panel.weights, tile.sums);
  store_integer_tile<1, kVectors>(gemm, 0, tile.sums);
}

template <Index kVectors>
HWY_INLINE void multiply_screened_panel(const IntegerGemm& gemm) {
  if (gemm.rows.count == 1 && gemm.rows.segment_count == 1)
    return multiply_screened_run<kVectors>(gemm);
  multiply_screened_rows<kVectors>(gemm);
}

void screened_gemm(const IntegerGemm& gemm) {
  if (gemm.panel.width <= 2 * kLanes) return multiply_screened_panel<2>(gemm);
  multiply_screened_panel<3>(gemm);
}

void sum_screened_rows(const GemmRows& rows, std::int32_t factor, std::int32_t* sums) {
  const Screening screening = *rows.screening;
  const Index whole = (rows.run - 1) / kVectorSize;
  const Ints all = hn::Set(kI32, 0x00010001);
  const Ints rest =
      hn::IfThenElseZero(hn::FirstN(kI32, (rows.run - whole * kVectorSize) / kWordSize), all);
  const auto sum_halves = [&](auto halves) NEURUN_ALWAYS_INLINE {
    sum_each_row(rows, whole, factor, sums,
                 [&](Ints totals, const std::byte* from, bool is_last) NEURUN_ALWAYS_INLINE {
                   return add_pair_products(totals, hn::BitCast(kI32, halves(from)),
                                            is_last ? rest : all);
                 });
  };
  if (screening.short_sums == ShortSums::kNone) {
    return sum_halves([&](const std::byte* from) NEURUN_ALWAYS_INLINE {
      return hn::BitCast(kI16, load_bytes(from)) +
             hn::BitCast(kI16, load_bytes(from + screening.odd_plane));
    });
  }
  sum_halves([](const std::byte* from)
                 NEURUN_ALWAYS_INLINE { return half_products(load_ints(from), ones()); });
  if (screening.large_word_count == 0) return;
  auto* slots = reinterpret_cast<std::uint32_t*>(screening.slots);
  slots[0] = 0;
  for (Index i = 0; i < screening.large_word_count; ++i) {
    const LargeWord& word = screening.large_words[i];
    const int total = word.byte_0 + word.byte_1 + word.byte_2 + word.byte_3;
    slots[word.to] = slots[word.from] + static_cast<std::uint32_t>(factor * total);
  }
  auto* wrapping = reinterpret_cast<std::uint32_t*>(sums);
  for (Index row = 0; row < rows.count; ++row) wrapping[row] += slots[screening.row_slots[row]];
}

constexpr ScreenLoops kScreenLoops{sample_words,
                                   screen_words,
                                   widen_words,
                                   {.group = kWordSize,
                                    .element_size = 1,
                                    .is_signed = false,
                                    .convert = nullptr,
                                    .sum_rows = sum_screened_rows,
                                    .multiply = screened_gemm}};

}  // namespace

void add_screened_gemm(Kernels& kernels) { kernels.screen = &kScreenLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
