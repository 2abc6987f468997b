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

HWY_INLINE Floats row_max(const std::byte* row, Index columns) {
  const auto max = [](Floats a, Floats b) NEURUN_ALWAYS_INLINE { return hn::Max(b, a); };
  return hn::MaxOfLanes(kF32, fold_row(row, columns, -kInfinity, max));
}

HWY_INLINE Floats row_min(const std::byte* row, Index columns) {
  const auto min = [](Floats a, Floats b) NEURUN_ALWAYS_INLINE { return hn::Min(b, a); };
  return hn::MinOfLanes(kF32, fold_row(row, columns, kInfinity, min));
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

void softmax_rows(const RowBlock& block, float beta) {
  const Index columns = block.columns;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * columns * kFloatSize;
    std::byte* out = block.out + row * columns * kFloatSize;
    const Floats largest = row_max(in, columns);
    const auto weigh = [&](Floats x) NEURUN_ALWAYS_INLINE {
      return exp_of_negative((x - largest) * splat(beta));
    };
    if (columns < kLanes) {
      const Floats weights = hn::IfThenElseZero(hn::FirstN(kF32, static_cast<std::size_t>(columns)),
                                                weigh(load_remainder(in, columns, 0)));
      store_part(weights / hn::SumOfLanes(kF32, weights), columns * kFloatSize, out);
      continue;
    }
    map_to_floats(columns, out,
                  [&](Index i) NEURUN_ALWAYS_INLINE { return weigh(load(in + i * kFloatSize)); });
    const Floats factor = splat(1) / row_sum(out, columns);
    map_to_floats(columns, out, [&](Index i) NEURUN_ALWAYS_INLINE {
      return load(out + i * kFloatSize) * factor;
    });
  }
}

void softmax_rows_8_bit(const RowBlock& block, std::uint8_t flip, const std::int32_t* weights,
                        float out_scale, const Finish& finish) {
  const Index columns = block.columns;
  const Index vectors = (columns + kLanes - 1) / kLanes;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * columns;
    std::byte* out = block.out + row * columns;
    Ints largest = hn::Zero(kI32);
    for (Index v = 0; v < vectors; ++v) {
      largest = hn::Max(largest, load_flipped(in, vector_start(v, columns), columns, flip));
    }
    largest = hn::MaxOfLanes(kI32, largest);
    const auto weights_at = [&](Index column) NEURUN_ALWAYS_INLINE {
      return hn::GatherIndex(kI32, weights, largest - load_flipped(in, column, columns, flip));
    };
    std::int64_t sum = 0;
    for (Index v = 0; v < vectors; ++v) {
      const auto fresh = columns < kLanes ? hn::FirstN(kI32, static_cast<std::size_t>(columns))
                                          : last_lanes(kI32, lesser(columns - v * kLanes, kLanes));
      sum += hn::GetLane(
          hn::SumOfLanes(kI32, hn::IfThenElseZero(fresh, weights_at(vector_start(v, columns)))));
    }
    const Floats factor =
        splat(static_cast<float>(1 / (double{out_scale} * static_cast<double>(sum))));
    const auto scaled = [&](Index column) NEURUN_ALWAYS_INLINE {
      return hn::ConvertTo(kF32, weights_at(column)) * factor;
    };
    if (columns >= kLanes) {
      map_to_bytes(columns, out, finish, scaled);
    } else {
      const Floats all = scaled(0);
      store_part(requantize(all, all, all, all, finish), columns, out);
    }
  }
}

}  // namespace

void add_rows(Kernels& kernels) {
  kernels.row = {.sum = reduce_and_scale<row_sum>,
                 .max = reduce_rows<row_max>,
                 .min = reduce_rows<row_min>,
                 .softmax = softmax_rows,
                 .softmax_8_bit = softmax_rows_8_bit,
                 .arg_reduce = {}};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
