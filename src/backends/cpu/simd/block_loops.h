// The loops for weights that stay in blocks of 2, 4 or 8 bits.
//
// A matrix is packed in panels of BlockLoops::width columns, which is two vectors. A panel holds,
// block by block, the columns' scales, perhaps their zero points less the middle code, and then the
// block's runs: the products that are summed before they are scaled. A run is [word][column] of
// 32-bit words of unsigned codes, in the order of code_place().
#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

/// How scales and zero points are stored.
enum class TermType : std::uint8_t { kBFloat16, kFloat16, kFloat32 };

struct BlockLayout {
  /// Runs are multiples of this. Where that pads a block, the input is padded with zeros.
  static constexpr Index kStep = 16;

  Index depth;
  Index block;
  Index run;
  Index runs_per_block;
  /// In all, so the last block may have fewer.
  Index runs;
  TermType terms;
  bool has_zero_points;
  /// Bytes of a block's scales, and of those with its zero points.
  Index scales_size;
  Index terms_size;
  Index block_size;
  Index panel_size;
};

/// Which field of a word holds its code `index`. Those that one mask picks from the word's elements
/// then are neighbours, as are the inputs that they multiply.
__attribute__((always_inline)) constexpr Index code_place(Index index, Index bits,
                                                          Index element_size) {
  const Index elements = 4 / element_size;
  return index % elements * (8 * element_size / bits) + index / elements;
}

/// A prepared row of the input is a float, by which the columns' sums of weights are multiplied.
/// Then for each run come its elements and these.
struct RunTerms {
  float scale;
  /// What the sums of the products start from, to take away the middle code. In the loops' form.
  std::uint32_t start;
  /// Of the elements, times the scale.
  float sum;
};

/// Products of prepared rows with panels.
struct BlockProduct {
  const BlockLayout* layout;
  const std::byte* rows;
  const std::byte* weights;
  /// For whole panels. Without a bias, the products are added to what `out` holds.
  const float* bias;
  const float* weight_sums;  ///< Null unless the rows have zero points.
  std::byte* out;
};

/// Some runs of one expanded panel, and many rows.
struct BlockTiles {
  BlockProduct product;
  Index first_run;
  Index runs;
  Index row_count;
  Index row_stride;
  Index out_stride;
  /// Packed weights that will be read next, and are fetched meanwhile.
  const std::byte* upcoming;
  Index upcoming_size;
};

/// For the runs of a panel from `first_run` on.
struct BlockExpansion {
  const BlockLayout* layout;
  const std::byte* panel;
  Index first_run;
  Index runs;
  std::byte* out;
};

/// For codes of one width.
struct BlockCodeLoops {
  /// Of a quantized input: 1, or 2 where products of bytes would saturate or are not to be had.
  Index element_size;
  /// Beyond this the sums could overflow.
  Index longest_run;
  /// Puts whole vectors of words in order, after an exclusive-or with `flip`.
  void (*arrange)(std::byte* words, Index size, std::uint32_t flip);

  /// Prepares a row as int8 steps. Without an encoding, each block is symmetric by its own range.
  void (*quantize)(const BlockLayout& layout, const float* values, const StepScale* encoding,
                   float scale, std::byte* row);
  /// One such row by so many packed panels. It needs a bias.
  void (*multiply_row)(const BlockProduct& product, Index panels);
  /// Each run becomes its terms as floats, and an element for each weight.
  void (*expand)(const BlockExpansion& expansion);
  void (*multiply_tiles)(const BlockTiles& tiles);

  /// The same for rows that stay floats.
  void (*stage_floats)(const BlockLayout& layout, const float* values, std::byte* row);
  void (*multiply_float_row)(const BlockProduct& product, Index panels);
  /// The real weights, for Kernels::gemm: a row of the panel's columns every `stride` bytes.
  void (*decode)(const BlockExpansion& expansion, Index stride);
};

struct BlockLoops {
  Index width;
  Index tile_rows;
  /// For 2, 4 and 8 bits.
  std::array<BlockCodeLoops, 3> by_bits;
};

}  // namespace neurun::core::simd
