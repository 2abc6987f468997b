#include "backends/cpu/simd/attention_parts.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Half a vector of floats, each twice.
HWY_INLINE Floats load_doubled(const float* from) {
  const hn::Repartition<std::uint64_t, decltype(kF32)> wide;
  const hn::Half<decltype(kF32)> half;
  const hn::Rebind<std::uint32_t, decltype(wide)> narrow;
  const auto spread = hn::PromoteTo(wide, hn::BitCast(narrow, hn::LoadU(half, from)));
  return hn::BitCast(kF32, hn::Or(spread, hn::ShiftLeft<32>(spread)));
}

/// Each of these two takes as many pairs as fill its vectors, and returns their number.
HWY_INLINE Index turn_halves(const RopeRows& row) {
  const Index half = row.width / 2;
  const Index second = row.has_entry_per_pair ? 0 : half;
  Index i = 0;
  for (; i + kLanes <= half; i += kLanes) {
    const Floats p = load(row.in + i);
    const Floats q = load(row.in + half + i);
    store(hn::NegMulAdd(q, load(row.sines + i), p * load(row.cosines + i)), row.out + i);
    store(hn::MulAdd(p, load(row.sines + second + i), q * load(row.cosines + second + i)),
          row.out + half + i);
  }
  return i;
}

HWY_INLINE Index turn_neighbours(const RopeRows& row) {
  Index i = 0;
  for (; i + kLanes <= row.width; i += kLanes) {
    const auto entries = [&](const float* table) NEURUN_ALWAYS_INLINE {
      return row.has_entry_per_pair ? load_doubled(table + i / 2) : load(table + i);
    };
    const Floats x = load(row.in + i);
    const Floats turned = hn::Reverse2(kF32, x) * hn::OddEven(splat(1), splat(-1));
    store(hn::MulAdd(turned, entries(row.sines), x * entries(row.cosines)), row.out + i);
  }
  return i / 2;
}

}  // namespace

void turn_rope_rows(const RopeRows& rows) {
  RopeRows row = rows;
  const Index pairs = row.width / 2;
  for (; row.rows > 0; --row.rows) {
    for (Index pair = row.is_interleaved ? turn_neighbours(row) : turn_halves(row); pair < pairs;
         ++pair) {
      const Index i = row.is_interleaved ? 2 * pair : pair;
      const Index j = i + (row.is_interleaved ? 1 : pairs);
      const Index first = row.has_entry_per_pair ? pair : i;
      const Index second = row.has_entry_per_pair ? pair : j;
      const float p = row.in[i];
      const float q = row.in[j];
      row.out[i] = p * row.cosines[first] - q * row.sines[first];
      row.out[j] = q * row.cosines[second] + p * row.sines[second];
    }
    if (row.width < row.columns && row.out != row.in) {
      __builtin_memcpy(row.out + row.width, row.in + row.width,
                       static_cast<std::size_t>((row.columns - row.width) * kFloatSize));
    }
    row.in += row.columns;
    row.out += row.columns;
    row.sines += row.table_stride;
    row.cosines += row.table_stride;
  }
}

}  // namespace neurun::core::simd::NEURUN_SIMD
