// Preparing a row of the input for products with block weights.
#pragma once

#include "backends/cpu/simd/block_codes.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// Calls start_block(its first index) for each block, and prepare(run, count) for each of its runs.
/// A run that is not full is a copy, with zeros after its `count` floats.
HWY_INLINE void for_each_input_run(const BlockLayout& layout, const float* values, auto start_block,
                                   auto prepare) {
  Pack<float, WideSums::longest_run(8)> padded;
  Index left = layout.runs;
  for (Index first = 0; first < layout.depth; first += layout.block) {
    const Index count = lesser(layout.block, layout.depth - first);
    start_block(first);
    for (Index run = 0; run < layout.runs_per_block && left > 0; ++run, --left) {
      const Index at = lesser(run * layout.run, count);
      const float* from = values + first + at;
      if (count - at < layout.run) [[unlikely]] {
        for (Index i = 0; i < layout.run; ++i) padded[i] = i < count - at ? from[i] : 0;
        from = padded.items;
      }
      prepare(from, count - at);
    }
  }
}

/// Reductions across lanes are slow, so those of this many blocks or runs are done at once.
inline constexpr Index kFoldedAtOnce = lesser(kLanes, 8);

/// The largest lane has the bits of the largest magnitude, or of a NaN if there is one.
HWY_INLINE Ints largest_magnitudes(const float* values, Index count) {
  const auto* bytes = reinterpret_cast<const std::byte*>(values);
  const auto sizes = [](Ints bits)
                         NEURUN_ALWAYS_INLINE { return hn::And(bits, hn::Set(kI32, INT32_MAX)); };
  Ints most = hn::Zero(kI32);
  if (count < kLanes) [[unlikely]] {
    for (Index i = 0; i < count; ++i) {
      most = maximum(most, sizes(hn::Set(kI32, load_scalar<std::int32_t>(bytes + i * kFloatSize))));
    }
    return most;
  }
  most = sizes(load_ints(bytes + (count - kLanes) * kFloatSize));

#pragma GCC unroll 4
  for (Index at = 0; at < count - kLanes; at += kLanes) {
    most = maximum(most, sizes(load_ints(bytes + at * kFloatSize)));
  }
  return most;
}

/// The symmetric encodings of a few blocks, as ops::quantize_steps() has them.
struct BlockEncodings {
  HWY_INLINE void find(const float* values, Index count, Index block) {
    const auto each = pack_of<kFoldedAtOnce>([&](Index i) NEURUN_ALWAYS_INLINE {
      if ((i + 1) * block <= count) [[likely]]
        return largest_magnitudes(values + i * block, block);
      const Index first = lesser(i * block, count);
      return largest_magnitudes(values + first, count - first);
    });
    const Floats range = hn::BitCast(kF32, fold_lanes(each, kMax));
    const Floats inverse = splat(127) / range;
    const auto is_usable = range + inverse < splat(__builtin_inff());
    store(hn::IfThenElse(is_usable, range / splat(127), range * hn::Zero(kF32)), scales.items);
    store(hn::IfThenElseZero(is_usable, inverse), inverses.items);
  }

  Pack<float, kLanes> scales;
  Pack<float, kLanes> inverses;
};

/// Halves away from zero. Unlike round_half_away(), it spends nothing on what an int32 cannot hold.
HWY_INLINE Ints round_step(Floats value) {
  const Floats pushed = value + hn::CopySignToAbs(splat(0.49999997F), value);
#if HWY_ARCH_ARM
  return hn::ConvertTo(kI32, pushed);
#else
  return Ints{NEURUN_X86(cvttps_epi32)(pushed.raw)};
#endif
}

/// Completes the terms of so many runs, whose scales are there already.
template <class Sums>
HWY_INLINE void write_run_sums(const Pack<Ints, kFoldedAtOnce>& by_lane, Index runs, Index run_size,
                               std::int32_t middle, std::byte* terms) {
  const Ints all = fold_lanes(by_lane, kAdd);
  Pack<std::int32_t, kLanes> starts;
  Pack<float, kLanes> sums;
  store(Sums::starts_at(all * hn::Set(kI32, -middle)), starts.items);
  store(hn::ConvertTo(kF32, all), sums.items);
  for (Index i = 0; i < runs; ++i, terms += run_size) {
    const float sum = sums[i] * run_scale(terms);
    __builtin_memcpy(terms + offsetof(RunTerms, start), &starts[i], sizeof starts[i]);
    __builtin_memcpy(terms + offsetof(RunTerms, sum), &sum, sizeof sum);
  }
}

/// The steps of what is not finite mean nothing, since their scale is NaN.
template <class Sums>
HWY_INLINE void quantize_runs(const BlockLayout& layout, const float* values,
                              const StepScale* encoding, float scale, std::int32_t middle,
                              std::byte* row) {
  using Step = std::conditional_t<Sums::kElementSize == 1, std::int8_t, std::int16_t>;
  const Index run_size = layout.run * Sums::kElementSize + kRunTermsSize;
  StepScale steps = encoding != nullptr ? *encoding : StepScale{};
  const float shift = -steps.zero_point * scale;
  __builtin_memcpy(row, &shift, kFloatSize);
  row += kFloatSize;

  BlockEncodings own{};
  Index next = kFoldedAtOnce;
  const auto start_block = [&](Index first) NEURUN_ALWAYS_INLINE {
    if (encoding != nullptr) return;
    if (next == kFoldedAtOnce) {
      own.find(values + first, layout.depth - first, layout.block);
      next = 0;
    }
    scale = own.scales[next];
    steps.inverse = own.inverses[next++];
  };

  auto sums = pack_of<kFoldedAtOnce>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kI32); });
  Index waiting = 0;
  const auto write_sums = [&]() NEURUN_ALWAYS_INLINE {
    write_run_sums<Sums>(sums, waiting, run_size, middle,
                         row - (waiting - 1) * run_size - kRunTermsSize);
    waiting = 0;
  };
  const auto prepare = [&](const float* run, Index count) NEURUN_ALWAYS_INLINE {
    if (waiting == kFoldedAtOnce) write_sums();
    Ints sum = hn::Zero(kI32);

#pragma GCC unroll 4
    for (Index at = 0; at < layout.run; at += kLanes) {
      Floats real = load(run + at) * splat(steps.inverse);
      if (encoding != nullptr) {
        const auto kept = static_cast<std::size_t>(lesser(greater(count - at, 0), kLanes));
        real = real + hn::IfThenElseZero(hn::FirstN(kF32, kept), splat(steps.zero_point));
        real = clamp(real, splat(steps.lowest), splat(127));
      }
      const Ints whole = round_step(real);
      sum = sum + whole;
      const hn::Rebind<Step, decltype(kI32)> narrow;
      hn::StoreU(hn::DemoteTo(narrow, whole), narrow, reinterpret_cast<Step*>(row) + at);
    }
    sums[waiting++] = sum;
    row += run_size;
    __builtin_memcpy(row - kRunTermsSize + offsetof(RunTerms, scale), &scale, sizeof scale);
  };
  for_each_input_run(layout, values, start_block, prepare);
  write_sums();
}

template <class Sums>
HWY_NOINLINE void quantize_for_sums(const BlockLayout& given, const float* values,
                                    const StepScale* encoding, float scale, std::int32_t middle,
                                    std::byte* row) {
  const BlockLayout layout = given;  // A copy, which no store can change.
  if (encoding == nullptr && layout.block == kUsualBlock) {
    quantize_runs<Sums>(with_usual_block(layout), values, nullptr, 0, middle, row);
  } else {
    quantize_runs<Sums>(layout, values, encoding, scale, middle, row);
  }
}

/// Codes that are summed alike share the loop, which is long.
template <Index kBits>
void quantize_block_row(const BlockLayout& layout, const float* values, const StepScale* encoding,
                        float scale, std::byte* row) {
  using C = Codes<kBits>;
  quantize_for_sums<typename C::Sums>(layout, values, encoding, scale,
                                      C::kIsCentred ? 0 : C::kMiddle, row);
}

template <Index kBits>
void stage_block_row(const BlockLayout& given, const float* values, std::byte* row) {
  const BlockLayout layout = given;
  __builtin_memset(row, 0, kFloatSize);
  row += kFloatSize;
  const auto prepare = [&](const float* run, Index /*count*/) NEURUN_ALWAYS_INLINE {
    Floats sums = hn::Zero(kF32);
    for (Index at = 0; at < layout.run; at += kLanes, row += kVectorSize) {
      sums = sums + load(run + at);
      store(load(run + at), row);
    }
    const float sum = hn::GetLane(hn::SumOfLanes(kF32, sums));
    const RunTerms terms{1, __builtin_bit_cast(std::uint32_t, sum * -Codes<kBits>::kMiddle), sum};
    __builtin_memcpy(row, &terms, kRunTermsSize);
    row += kRunTermsSize;
  };
  for_each_input_run(layout, values, [](Index) NEURUN_ALWAYS_INLINE {}, prepare);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
