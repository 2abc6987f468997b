// Exact 8-bit products from AVX2's vpmaddubsw, which multiplies twice as many bytes as the int16
// instruction but saturates its sums to int16.
//
// A sum cannot saturate, whatever the weights, if its unsigned inputs add up to at most 256. Most
// activations are that small once their zero point is moved near 0. So the inputs are screened once
// for all the panels: the few 4-byte words that are too large become zeros, and are multiplied
// apart. If there are many, all the words are widened to int16 instead.
#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

/// Words of bytes, each of which stands for (stored ^ flip) - shift.
struct ScreenInput {
  const std::byte* data;
  Index size;
  std::uint8_t flip;
  std::uint8_t shift;
};

/// What the products sum in 16 bits.
enum class ShortSums : std::uint8_t {
  kNone,  ///< The words are widened, into a plane of bytes 0 and 2 and one of bytes 1 and 3.
  kHalves,
  kHalvesOfTwoWords,  ///< From an even word and the next.
};

/// Of some words, how many fail under each of those.
struct ScreenSample {
  Index words = 0;
  Index failing_alone = 0;
  Index failing_in_twos = 0;
};

/// A word that failed. Its products and the sums of slot `from` make those of slot `to`.
struct LargeWord {
  std::int16_t byte_0, byte_2, byte_1, byte_3;
  std::int32_t step;  ///< Its place in the row.
  std::uint16_t from;
  std::uint16_t to;
};

struct Screening {
  ShortSums short_sums;
  Index odd_plane;  ///< From the even one.
  const LargeWord* large_words;
  Index large_word_count;
  /// For each row, the slot that its sums start from. Slot 0 has only the bias.
  const std::uint16_t* row_slots;
  std::byte* slots;  ///< Room for the sums of a panel in each.
};

/// These write whole vectors, and read only the input's size.
struct ScreenLoops {
  /// Adds one vector in every `stride` to the sample.
  void (*sample)(const ScreenInput& input, Index stride, ScreenSample& sample);
  /// Gives the words that pass, and a bit for each word that is set if it fails.
  void (*screen)(const ScreenInput& input, ShortSums short_sums, std::byte* passed,
                 std::uint8_t* failed);
  void (*widen)(const ScreenInput& input, std::byte* even, std::byte* odd);
  /// With no `convert`. Panels have over one vector, and runs are whole words.
  IntegerGemmKernels products;
};

}  // namespace neurun::core::simd
