// The loops of attention and of rotary embeddings. Here, strides count floats.
#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

/// The keys or the values of one head, read in place. One of the strides is at most 1.
struct TokenMatrix {
  const float* data;
  Index token_stride;
  Index depth_stride;
  Index depth;
};

/// Which keys a query sees: those of [first, end) whose bias is not `hiding` or less.
struct Sight {
  std::int32_t first;
  std::int32_t end;
  float hiding;
  /// Whether any of them has a bias but zero.
  bool is_biased;
};

struct Query {
  const float* in;
  float* out;
  /// A bias for each key. Null in all of a block's queries or in none.
  const float* biases;
  Sight sight;
  float sink;
};

/// Queries that read the same keys and values.
struct QueryBlock {
  static constexpr Index kMostQueries = 64;

  const Query* queries;
  Index count;
  TokenMatrix keys;
  TokenMatrix values;
  Index bias_stride;  ///< 0 or 1.
  float scale;
  float cap;
};

/// The keys [first, first + count).
struct KeyChunk {
  static constexpr Index kMostKeys = 64;
  static constexpr Index kMostQueries = 16;

  Index first;
  Index count;
  /// Chunks to fetch while the keys are read, and while the values are. Each lies as those do.
  const float* after_keys;
  const float* after_values;
};

/// What some keys give each of a block's queries: a row of the values' weighted sums, then room for
/// a vector, then the largest score and the total of the weights exp(score - largest).
struct PartialSums {
  float* data;
  Index stride;  ///< Whole vectors.
};

/// Rows whose first `width` elements turn. The output may be the input.
struct RopeRows {
  const float* in;
  float* out;
  Index rows;
  Index columns;
  Index width;
  const float* sines;
  const float* cosines;
  Index table_stride;
  bool has_entry_per_pair;
  bool is_interleaved;
};

/// They take any depth and any number of keys, and read no key that lies outside all the sights.
struct AttentionLoops {
  /// The keys that attend() takes at a time.
  static constexpr Index kTileKeys = 96;

  /// Narrows a sight to the keys that its biases do not hide, and sets `is_biased`.
  void (*narrow)(const float* biases, Index stride, Sight& sight);
  /// For many queries, one in each lane of up to `most_panel_vectors`. The scratch has a row of
  /// those for each element of a key and of a value, and for twice kTileKeys. Sets a bit in its
  /// result for each query whose output is not finite, be it only through a hidden value.
  std::uint64_t (*attend)(const QueryBlock& block, float* scratch);
  /// For few queries.
  void (*weigh)(const QueryBlock& block, const KeyChunk& chunk, PartialSums out);
  /// Adds so many rows of `part`, whose stride is the same, to those of `whole`.
  void (*absorb)(PartialSums whole, const float* part, Index rows, Index depth);
  void (*rope)(const RopeRows& rows);
};

}  // namespace neurun::core::simd
