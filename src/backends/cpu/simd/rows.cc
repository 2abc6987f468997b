#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/row_ends.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Combines a row into one vector, in four chains that do not wait for each other.
HWY_INLINE Floats fold_row(const std::byte* row, Index columns, float neutral, auto combine) {
  Pack<Floats, 4> chains{load_remainder(row, columns, neutral), splat(neutral), splat(neutral),
                         splat(neutral)};
  Index vectors = columns / kLanes;
  for (; vectors >= 4; vectors -= 4, row += 4 * kVectorSize) {
    unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      chains[kI] = combine(chains[kI], load(row + kI * kVectorSize));
    });
  }
  for (; vectors > 0; --vectors, row += kVectorSize) chains[1] = combine(chains[1], load(row));
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

HWY_INLINE Floats row_sum(const std::byte* row, Index columns) {
  constexpr Index kPiece = 4096;  // Summing in pieces keeps a long row accurate.
  Floats sum = hn::Zero(kF32);
  for (Index at = 0; at < columns; at += kPiece) {
    sum = sum + fold_row(row + at * kFloatSize, lesser(kPiece, columns - at), 0, kAdd);
  }
  return hn::SumOfLanes(kF32, sum);
}

/// These two have their result in the first lane.
HWY_INLINE Floats row_max(const std::byte* row, Index columns) {
  const auto max = [](Floats a, Floats b) NEURUN_ALWAYS_INLINE { return maximum(b, a); };
  return fold_lanes(Pack<Floats, 1>{fold_row(row, columns, -kInfinity, max)}, max);
}

HWY_INLINE Floats row_min(const std::byte* row, Index columns) {
  const auto min = [](Floats a, Floats b) NEURUN_ALWAYS_INLINE { return minimum(b, a); };
  return fold_lanes(Pack<Floats, 1>{fold_row(row, columns, kInfinity, min)}, min);
}

template <Floats (*kReduce)(const std::byte*, Index)>
void reduce_and_scale(const RowBlock& block, float scale) {
  for (Index row = 0; row < block.rows; ++row) {
    const float result =
        hn::GetLane(kReduce(block.in + row * block.columns * kFloatSize, block.columns)) * scale;
    __builtin_memcpy(block.out + row * kFloatSize, &result, sizeof result);
  }
}

template <Floats (*kReduce)(const std::byte*, Index)>
void reduce_rows(const RowBlock& block) {
  reduce_and_scale<kReduce>(block, 1);
}

void sum_squares_of_rows(const RowBlock& given, Index stride) {
  const RowBlock block = given;  // A copy, which no store can change.
  constexpr Index kRows = lesser(8, kLanes);
  const Index whole = block.columns / kLanes * kVectorSize;
  for (Index first = 0; first < block.rows; first += kRows) {
    const Index count = lesser(kRows, block.rows - first);
    const auto rows = pack_of<kRows>([&](Index i) NEURUN_ALWAYS_INLINE {
      return block.in + (first + lesser(i, count - 1)) * stride;
    });
    auto sums = pack_of<kRows>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
    const auto add = [&](auto read) NEURUN_ALWAYS_INLINE {
      unrolled<kRows>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        const Floats x = read(rows[kI]);
        sums[kI] = hn::MulAdd(x, x, sums[kI]);
      });
    };
    for (Index at = 0; at < whole; at += kVectorSize)
      add([&](const std::byte* row) NEURUN_ALWAYS_INLINE { return load(row + at); });
    if (block.columns % kLanes != 0) {
      add([&](const std::byte* row) NEURUN_ALWAYS_INLINE {
        return load_remainder(row, greater(block.columns, kLanes), 0);
      });
    }
    std::byte* out = block.out + first * kFloatSize;
    const Floats totals = fold_lanes(sums, kAdd);
    count == kLanes ? store(totals, out) : store_part(totals, count * kFloatSize, out);
  }
}

void reduce_rows_8_bit(const RowBlock& given, bool takes_largest, std::uint8_t flip,
                       std::int32_t bias, float scale, const Finish& finish) {
  const RowBlock block = given;  // A copy, which no store can change.
  const Index columns = block.columns;
  const Index last = greater(columns - kLanes, 0);
  const auto fresh = last_lanes(kI32, columns < kLanes ? kLanes : (columns - 1) % kLanes + 1);
  const auto reduce = [&](auto combine) NEURUN_ALWAYS_INLINE {
    for (Index first = 0; first < block.rows; first += kLanes) {
      const Index count = lesser(kLanes, block.rows - first);
      Pack<Ints, kLanes> rows;
      for (Index i = 0; i < kLanes; ++i) {
        const std::byte* row = block.in + (first + lesser(i, count - 1)) * columns;
        Ints total = hn::IfThenElseZero(fresh, load_flipped(row, last, columns, flip));
        for (Index at = 0; at < last; at += kLanes)
          total = combine(total, load_flipped(row, at, kLanes, flip));
        rows[i] = total;
      }
      const Floats scaled =
          hn::ConvertTo(kF32, fold_lanes(rows, combine) + hn::Set(kI32, bias)) * splat(scale);
      store_part(requantize(scaled, scaled, scaled, scaled, finish), count, block.out + first);
    }
  };
  takes_largest ? reduce(kMax) : reduce(kAdd);
}

/// The sum of (x - centre)^2 in every lane, for a row of at least a vector.
HWY_INLINE Floats row_deviations(const std::byte* row, Index columns, Floats centre) {
  const auto add_square = [&](Index column, Floats sum) NEURUN_ALWAYS_INLINE {
    const Floats deviation = load(row + column * kFloatSize) - centre;
    return hn::MulAdd(deviation, deviation, sum);
  };
  Pack<Floats, 4> chains = pack_of<4>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
  chains[0] = hn::IfThenElseZero(last_lanes(kF32, columns % kLanes),
                                 add_square(columns - kLanes, chains[0]));
  Index column = 0;
  for (; column + 4 * kLanes <= columns; column += 4 * kLanes) {
    unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      chains[kI] = add_square(column + kI * kLanes, chains[kI]);
    });
  }
  for (; column + kLanes <= columns; column += kLanes) chains[1] = add_square(column, chains[1]);
  return hn::SumOfLanes(kF32, (chains[0] + chains[1]) + (chains[2] + chains[3]));
}

void normalize_rows(const RowBlock& given, const NormTerms& given_terms) {
  const RowBlock block = given;  // Copies, which no store can change.
  const NormTerms terms = given_terms;
  const Index columns = block.columns;
  const Floats count = splat(static_cast<float>(columns));
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * columns * kFloatSize;
    const Floats mean = terms.centres ? row_sum(in, columns) / count : hn::Zero(kF32);
    const Floats factor =
        splat(1) / hn::Sqrt(row_deviations(in, columns, mean) / count + splat(terms.epsilon));
    map_to_floats(columns, block.out + row * columns * kFloatSize,
                  [&](Index i) NEURUN_ALWAYS_INLINE {
                    Floats value = (load(in + i * kFloatSize) - mean) * factor;
                    if (terms.scales != nullptr) value = value * load(terms.scales + i);
                    return terms.shifts != nullptr ? value + load(terms.shifts + i) : value;
                  });
  }
}

/// Rows that fill no vector are turned on their side, so that each lane has one of them.
HWY_INLINE void softmax_short_rows(const RowBlock& block, float beta) {
  const Index columns = block.columns;
  Pack<Pack<float, kLanes>, kLanes> turned{};
  for (Index first = 0; first < block.rows; first += kLanes) {
    const Index count = lesser(kLanes, block.rows - first);
    const auto for_each_element = [&](auto visit) NEURUN_ALWAYS_INLINE {
      for (Index c = 0; c < columns; ++c) {
        for (Index r = 0; r < count; ++r)
          visit(turned[c][r], ((first + r) * columns + c) * kFloatSize);
      }
    };
    for_each_element([&](float& x, Index at)
                         NEURUN_ALWAYS_INLINE { x = load_scalar<float>(block.in + at); });
    Floats largest = splat(-kInfinity);
    for (Index c = 0; c < columns; ++c) largest = hn::Max(load(turned[c].items), largest);
    Floats sum = hn::Zero(kF32);
    for (Index c = 0; c < columns; ++c) {
      const Floats weight = exp_of_negative((load(turned[c].items) - largest) * splat(beta));
      store(weight, turned[c].items);
      sum = sum + weight;
    }
    const Floats factor = splat(1) / sum;
    for (Index c = 0; c < columns; ++c) store(load(turned[c].items) * factor, turned[c].items);
    for_each_element([&](float& x, Index at)
                         NEURUN_ALWAYS_INLINE { __builtin_memcpy(block.out + at, &x, sizeof x); });
  }
}

void softmax_rows(const RowBlock& given, float beta) {
  const RowBlock block = given;  // A copy, which no store can change.
  const Index columns = block.columns;
  if (columns < kLanes) return softmax_short_rows(block, beta);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * columns * kFloatSize;
    std::byte* out = block.out + row * columns * kFloatSize;
    // This may miss a NaN, which reaches the whole row through the sum.
    const Floats largest = hn::MaxOfLanes(kF32, fold_row(in, columns, -kInfinity, kMax));
    map_to_floats(columns, out, [&](Index i) NEURUN_ALWAYS_INLINE {
      return exp_of_negative((load(in + i * kFloatSize) - largest) * splat(beta));
    });
    const Floats factor = splat(1) / row_sum(out, columns);
    map_to_floats(columns, out, [&](Index i) NEURUN_ALWAYS_INLINE {
      return load(out + i * kFloatSize) * factor;
    });
  }
}

HWY_INLINE Index largest_byte(const std::byte* row, Index columns, std::uint8_t flip) {
  if (columns < kLanes) {
    Index largest = 0;
    for (Index i = 0; i < columns; ++i) largest = greater(largest, static_cast<int>(row[i]) ^ flip);
    return largest;
  }
  Ints largest = hn::Zero(kI32);
  for (Index v = 0; v * kLanes < columns; ++v) {
    largest = hn::Max(largest, load_flipped(row, vector_start(v, columns), columns, flip));
  }
  return hn::GetLane(hn::MaxOfLanes(kI32, largest));
}

/// Stores the weights of at most 1024 elements, by their distance from `largest`, and sums them.
/// They are looked up in registers where those hold them all, and otherwise one by one, which no
/// gather beats.
HWY_INLINE std::int64_t weigh_bytes(const std::byte* in, Index count, std::uint8_t flip,
                                    Index largest, const std::int32_t* weights, std::int32_t* out) {
  std::int64_t sum = 0;
  Index i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (count >= kLanes) {
    const auto table = pack_of<16>(
        [&](Index part) NEURUN_ALWAYS_INLINE { return load_ints(weights + part * kLanes); });
    Ints sums = hn::Zero(kI32);
    for (; i + kLanes <= count; i += kLanes) {
      const Ints distance = hn::Set(kI32, static_cast<std::int32_t>(largest)) -
                            hn::Xor(load_widened<std::uint8_t>(in + i), hn::Set(kI32, flip));
      auto found = pack_of<8>([&](Index pair) NEURUN_ALWAYS_INLINE {
        return Ints{
            _mm512_permutex2var_epi32(table[2 * pair].raw, distance.raw, table[2 * pair + 1].raw)};
      });
      unrolled<3>([&]<Index kBit>() NEURUN_ALWAYS_INLINE {
        const auto is_upper = hn::TestBit(distance, hn::Set(kI32, 32 << kBit));
        unrolled<(4 >> kBit)>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          found[kI] = hn::IfThenElse(is_upper, found[2 * kI + 1], found[2 * kI]);
        });
      });
      store(found[0], out + i);
      sums = sums + found[0];
    }
    Pack<std::int32_t, kLanes> by_lane;
    store(sums, by_lane.items);
    for (Index lane = 0; lane < kLanes; ++lane) sum += by_lane[lane];
  }
#endif
  const std::int32_t* by_stored = weights + largest;
#pragma GCC unroll 4
  for (; i < count; ++i) sum += out[i] = by_stored[-(static_cast<Index>(in[i]) ^ flip)];
  return sum;
}

/// Weights wait, each with its row's factor, until there are enough to scale as vectors.
void softmax_rows_8_bit(const RowBlock& given, std::uint8_t flip, const std::int32_t* weights,
                        float out_scale, const Finish& finish) {
  const RowBlock block = given;  // A copy, which no store can change.
  constexpr Index kRoom = 1024;
  Pack<std::int32_t, kRoom> waiting;
  Pack<float, kRoom + kLanes> factors;
  Index count = 0;
  std::byte* out = block.out;
  const auto flush = [&]() NEURUN_ALWAYS_INLINE {
    const auto scaled = [&](Index i) NEURUN_ALWAYS_INLINE {
      return hn::ConvertTo(kF32, load_ints(&waiting[i])) * load(&factors[i]);
    };
    if (count >= kLanes) {
      map_to_bytes(count, out, finish, scaled);
    } else {
      store_part(requantize(scaled(0), scaled(0), scaled(0), scaled(0), finish), count, out);
    }
    out += count;
    count = 0;
  };
  store(hn::Zero(kI32), waiting.items);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * block.columns;
    const Index largest = largest_byte(in, block.columns, flip);
    const auto weigh = [&](Index first, Index length) NEURUN_ALWAYS_INLINE {
      return weigh_bytes(in + first, length, flip, largest, weights, &waiting[count]);
    };
    if (count > 0 && count + block.columns > kRoom) flush();
    std::int64_t sum = 0;
    for (Index at = 0; at < block.columns; at += kRoom)
      sum += weigh(at, lesser(kRoom, block.columns - at));
    const Floats factor =
        splat(static_cast<float>(1 / (double{out_scale} * static_cast<double>(sum))));
    for (Index at = 0; at < block.columns; at += kRoom) {
      const Index length = lesser(kRoom, block.columns - at);
      if (at > 0) flush();
      if (block.columns > kRoom) weigh(at, length);
      for (Index i = 0; i < length; i += kLanes) store(factor, &factors[count + i]);
      count += length;
    }
  }
  flush();
}

}  // namespace

void add_rows(Kernels& kernels) {
  kernels.row = {.sum = reduce_and_scale<row_sum>,
                 .max = reduce_rows<row_max>,
                 .min = reduce_rows<row_min>,
                 .sum_of_squares = sum_squares_of_rows,
                 .reduce_8_bit = reduce_rows_8_bit,
                 .normalize = normalize_rows,
                 .softmax = softmax_rows,
                 .softmax_8_bit = softmax_rows_8_bit,
                 .arg_reduce = {}};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
