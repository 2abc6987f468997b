// Attention for few queries, as in decoding. Vectors run along the keys and values as they lie.
#include "backends/cpu/simd/attention_parts.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kFewRows = kRegisters == 32 ? 4 : 3;

/// Rows of floats, and those that will be read next.
struct StreamedRows {
  const float* data;
  Index stride;
  Index rows;
  Index columns;
  const float* upcoming;

  /// For each cache line of a row, as it is read.
  HWY_INLINE void fetch(Index at) const { __builtin_prefetch(upcoming + at); }
};

/// Outputs have room for whole vectors.
struct ThinProduct {
  const float* const* left;
  StreamedRows right;
  float* out;
  Index out_stride;
};

template <class Tag>
HWY_INLINE auto sum_of_fours(Tag /*tag*/, hn::Vec<Tag> x) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return x;
  } else {
    const hn::Half<Tag> half;
    return sum_of_fours(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
}

/// The sum of each vector's lanes.
HWY_INLINE auto four_sums(Floats a, Floats b, Floats c, Floats d) {
  const auto paired = [](Floats x, Floats y) NEURUN_ALWAYS_INLINE {
    return hn::InterleaveLower(kF32, x, y) + hn::InterleaveUpper(kF32, x, y);
  };
  return sum_of_fours(kF32, paired(paired(a, c), paired(b, d)));
}

/// out = left . transposed right.
template <Index kRows>
HWY_NOINLINE void dot_with_rows(const ThinProduct& product) {
  const StreamedRows right = product.right;
  const auto left = pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return product.left[r]; });
  for (Index first = 0; first < right.rows; first += 4) {
    const auto starts = pack_of<4>([&](Index j) NEURUN_ALWAYS_INLINE {
      return lesser(first + j, right.rows - 1) * right.stride;
    });
    auto sums = pack_of<kRows * 4>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
    const auto add = [&](Index column, Index count) NEURUN_ALWAYS_INLINE {
      const auto a = pack_of<kRows>(
          [&](Index r) NEURUN_ALWAYS_INLINE { return load_first(left[r] + column, count); });
      unrolled<4>([&]<Index kJ>() NEURUN_ALWAYS_INLINE {
        const Floats b = load_first(right.data + starts[kJ] + column, count);
        unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
          sums[kR * 4 + kJ] = hn::MulAdd(a[kR], b, sums[kR * 4 + kJ]);
        });
      });
    };
    constexpr Index kLine = 16;
    Index column = 0;
    for (; column + kLine <= right.columns; column += kLine) {
      unrolled<4>([&]<Index kJ>() NEURUN_ALWAYS_INLINE { right.fetch(starts[kJ] + column); });
      unrolled<kLine / kLanes>([&]<Index kV>()
                                   NEURUN_ALWAYS_INLINE { add(column + kV * kLanes, kLanes); });
    }
    for (; column < right.columns; column += kLanes) add(column, right.columns - column);
    unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
      hn::StoreU(four_sums(sums[kR * 4], sums[kR * 4 + 1], sums[kR * 4 + 2], sums[kR * 4 + 3]),
                 hn::Full128<float>(), product.out + kR * product.out_stride + first);
    });
  }
}

/// So many vectors of left . right, from `column` on. Each has `count` columns.
template <Index kRows, Index kVectors>
HWY_INLINE void mix_columns(const ThinProduct& product, Index column, Index count) {
  const StreamedRows right = product.right;
  const auto left = pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return product.left[r]; });
  auto sums = pack_of<kRows * kVectors>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
  for (Index j = 0, at = column; j < right.rows; ++j, at += right.stride) {
    const auto a = pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return splat(left[r][j]); });
    unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
      if (kV * kLanes % 16 == 0) right.fetch(at + kV * kLanes);
      const Floats b = load_first(right.data + at + kV * kLanes, count);
      unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
        sums[kR * kVectors + kV] = hn::MulAdd(a[kR], b, sums[kR * kVectors + kV]);
      });
    });
  }
  unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    store(sums[kI],
          product.out + kI / kVectors * product.out_stride + column + kI % kVectors * kLanes);
  });
}

/// out = left . right.
template <Index kRows>
HWY_NOINLINE void mix_rows(const ThinProduct& product) {
  const Index columns = product.right.columns;
  Index column = 0;
  unrolled<3>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
    constexpr Index kVectors = 4 >> kI;
    for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
      mix_columns<kRows, kVectors>(product, column, kLanes);
    }
  });
  if (column < columns) mix_columns<kRows, 1>(product, column, columns - column);
}

/// Multiplies `rows` rows by a chunk of keys or values, summing along their depth or their tokens.
void multiply_by_chunk(const float* const* left, Index rows, const TokenMatrix& matrix,
                       const KeyChunk& chunk, const float* upcoming, bool sums_depth, float* out,
                       Index out_stride) {
  const float* data = matrix.data + chunk.first * matrix.token_stride;
  const bool lies_by_token = matrix.depth_stride <= 1;
  const StreamedRows right =
      lies_by_token ? StreamedRows{data, matrix.token_stride, chunk.count, matrix.depth, upcoming}
                    : StreamedRows{data, matrix.depth_stride, matrix.depth, chunk.count, upcoming};
  for (Index row = 0, bands = (rows + kFewRows - 1) / kFewRows; bands > 0; --bands) {
    const Index height = (rows - row) / bands;
    const ThinProduct product{left + row, right, out + row * out_stride, out_stride};
    with_constant<kFewRows>(height, [&]<Index kRows>() NEURUN_ALWAYS_INLINE {
      lies_by_token == sums_depth ? dot_with_rows<kRows>(product) : mix_rows<kRows>(product);
    });
    row += height;
  }
}

/// Up to kLanes biases from `key` on.
HWY_INLINE Floats load_biases(const float* biases, Index stride, Index key, Index count) {
  return stride == 0 ? splat(*biases) : load_first(biases + key, count);
}

/// For whole vectors, with minus infinity for each hidden key. False if all are.
HWY_INLINE bool write_chunk_biases(const Query& query, Index stride, const KeyChunk& chunk,
                                   float* out) {
  const Sight& sight = query.sight;
  const Index end = lesser(sight.end, chunk.first + chunk.count);
  bool sees_any = false;
  for (Index key = chunk.first; key < chunk.first + chunk.count; key += kLanes) {
    const Floats bias =
        sight.is_biased ? load_biases(query.biases, stride, key, chunk.first + chunk.count - key)
                        : hn::Zero(kF32);
    const auto is_seen =
        hn::AndNot(hn::Or(first_lanes(sight.first - key), bias <= splat(sight.hiding)),
                   first_lanes(end - key));
    store(hn::IfThenElse(is_seen, bias, splat(-kInfinity)), out + key - chunk.first);
    sees_any = sees_any || !hn::AllFalse(kF32, is_seen);
  }
  return sees_any;
}

void weigh_chunk(const QueryBlock& block, const KeyChunk& chunk, PartialSums out) {
  constexpr Index kRoom = KeyChunk::kMostKeys;
  alignas(64) Pack<Pack<float, kRoom>, KeyChunk::kMostQueries> scores;
  alignas(64) Pack<Pack<float, kRoom>, KeyChunk::kMostQueries> biases;
  Pack<const float*, KeyChunk::kMostQueries> left;
  const Index count = chunk.count;
  bool sees_any = false;
  for (Index r = 0; r < block.count; ++r) {
    left[r] = block.queries[r].in;
    if (write_chunk_biases(block.queries[r], block.bias_stride, chunk, biases[r].items)) {
      sees_any = true;
    }
    // The products may leave some of the last vector as it is.
    store(hn::Zero(kF32), &scores[r][greater(count - 1, 0) / kLanes * kLanes]);
  }
  if (sees_any) {
    multiply_by_chunk(left.items, block.count, block.keys, chunk, chunk.after_keys, true,
                      scores[0].items, kRoom);
  }
  const Floats factor = splat(factor_of_products(block));
  for (Index r = 0; r < block.count; ++r) {
    float* row = scores[r].items;
    float* sums = out.data + r * out.stride;
    Floats top = splat(kLowestScore);
    Floats total = hn::Zero(kF32);
    for (Index i = 0; sees_any && i < count; i += kLanes) {
      const Floats scaled = load(row + i) * factor;
      const Floats score =
          with_bias(block.cap > 0 ? capped(scaled, block.cap) : scaled, load(&biases[r][i]));
      store(score, row + i);
      top = hn::Max(top, score);
    }
    top = hn::MaxOfLanes(kF32, top);
    for (Index i = 0; sees_any && i < count; i += kLanes) {
      const Floats weight = exp_of_negative(load(row + i) - top);
      store(weight, row + i);
      total = total + weight;
    }
    for (Index i = 0; !sees_any && i < block.values.depth; i += kLanes) store(total, sums + i);
    sums[out.stride - 2] = hn::GetLane(top);
    sums[out.stride - 1] = hn::GetLane(hn::SumOfLanes(kF32, total));
    left[r] = row;
  }
  if (sees_any) {
    multiply_by_chunk(left.items, block.count, block.values, chunk, chunk.after_values, false,
                      out.data, out.stride);
  }
}

void absorb_sums(PartialSums whole, const float* part, Index rows, Index depth) {
  const Index largest = whole.stride - 2;
  for (float* sums = whole.data; rows > 0; --rows, sums += whole.stride, part += whole.stride) {
    const Floats top = hn::Max(splat(sums[largest]), splat(part[largest]));
    const Floats kept = exp_of_negative(splat(sums[largest]) - top);
    const Floats added = exp_of_negative(splat(part[largest]) - top);
    for (Index i = 0; i < depth; i += kLanes) {
      store(hn::MulAdd(load(sums + i), kept, load(part + i) * added), sums + i);
    }
    sums[largest] = hn::GetLane(top);
    sums[largest + 1] =
        sums[largest + 1] * hn::GetLane(kept) + part[largest + 1] * hn::GetLane(added);
  }
}

void narrow_sight(const float* biases, Index stride, Sight& sight) {
  const auto hides = [&](Index key)
                         NEURUN_ALWAYS_INLINE { return biases[key * stride] <= sight.hiding; };
  const auto hides_vector = [&](Index key) NEURUN_ALWAYS_INLINE {
    return hn::AllTrue(kF32, load_biases(biases, stride, key, kLanes) <= splat(sight.hiding));
  };
  Index first = sight.first;
  Index end = sight.end;
  while (first + kLanes <= end && hides_vector(first)) first += kLanes;
  while (first < end && hides(first)) ++first;
  while (first + kLanes <= end && hides_vector(end - kLanes)) end -= kLanes;
  while (first < end && hides(end - 1)) --end;
  sight.first = static_cast<std::int32_t>(first);
  sight.end = static_cast<std::int32_t>(end);
  while (first < end &&
         hn::AllTrue(kF32, load_biases(biases, stride, first, end - first) == hn::Zero(kF32))) {
    first += kLanes;
  }
  sight.is_biased = first < end;
}

constexpr AttentionLoops kAttentionLoops{narrow_sight, attend_in_lanes, weigh_chunk, absorb_sums,
                                         turn_rope_rows};

}  // namespace

void add_attention(Kernels& kernels) { kernels.attention = &kAttentionLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
