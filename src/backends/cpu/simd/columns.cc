#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

void column_moments(const RowBlock& given) {
  constexpr Index kVectors = 4;
  const RowBlock block = given;  // A copy, which no store can change.
  const Index stride = block.columns * kFloatSize;
  for (Index first = 0; first * kLanes < block.columns; first += kVectors) {
    const auto offsets = pack_of<kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
      return vector_start(first + i, block.columns) * kFloatSize;
    });
    const auto fold_rows = [&](auto add) NEURUN_ALWAYS_INLINE {
      auto sums = pack_of<kVectors>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
      for (Index row = 0; row < block.rows; ++row) {
        unrolled<kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          sums[kI] = add(kI, load(block.in + row * stride + offsets[kI]), sums[kI]);
        });
      }
      return sums;
    };
    const auto totals =
        fold_rows([](Index, Floats x, Floats sum) NEURUN_ALWAYS_INLINE { return sum + x; });
    const auto means = pack_of<kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
      return totals[i] / splat(static_cast<float>(block.rows));
    });
    const auto deviations = fold_rows([&](Index i, Floats x, Floats sum) NEURUN_ALWAYS_INLINE {
      return hn::MulAdd(x - means[i], x - means[i], sum);
    });
    unrolled<kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      store(means[kI], block.out + offsets[kI]);
      store(deviations[kI], block.out + stride + offsets[kI]);
    });
  }
}

void rescale_columns(const RowBlock& given, const float* terms, const Finish& given_finish) {
  const RowBlock block = given;  // Copies, which no store can change.
  const Finish finish = given_finish;
  const Index columns = block.columns;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + row * columns * kFloatSize;
    map_to_floats(
        columns, block.out + row * columns * kFloatSize, [&](Index i) NEURUN_ALWAYS_INLINE {
          const Floats centred = load(in + i * kFloatSize) - load(terms + i);
          return clamp(
              hn::MulAdd(centred, load(terms + columns + i), load(terms + 2 * columns + i)),
              finish);
        });
  }
}

}  // namespace

void add_columns(Kernels& kernels) { kernels.column = {column_moments, rescale_columns}; }

}  // namespace neurun::core::simd::NEURUN_SIMD
