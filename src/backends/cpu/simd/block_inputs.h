// Preparing a row of the input for products with block weights.
#pragma once

#include "backends/cpu/simd/block_codes.h"

namespace neurun::core::simd::NEURUN_SIMD {

/// Calls start_block(floats, count) for each block, and prepare(run, count) for each of its runs.
/// A run that is not full is a copy, with zeros after its `count` floats.
HWY_INLINE void for_each_input_run(const BlockLayout& layout, const float* values, auto start_block,
                                   auto prepare) {
  Pack<float, WideSums::longest_run(8)> padded;
  Index left = layout.runs;
  for (Index first = 0; first < layout.depth; first += layout.block) {
    const Index count = lesser(layout.block, layout.depth - first);
    start_block(values + first, count);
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

/// Not finite if any of the values is not.
HWY_INLINE float largest_magnitude(const float* values, Index count) {
  constexpr std::int32_t kMagnitude = INT32_MAX;
  const auto* bytes = reinterpret_cast<const std::byte*>(values);
  std::int32_t largest = 0;
  if (count < kLanes || kLanes == 4) {
    // The baseline has no maximum of integers in a vector, and that of floats drops NaN.
    for (Index i = 0; i < count; ++i) {
      const std::int32_t bits = load_scalar<std::int32_t>(bytes + i * kFloatSize) & kMagnitude;
      largest = bits > largest ? bits : largest;
    }
  } else {
    const auto sizes = [&](Index at) NEURUN_ALWAYS_INLINE {
      return hn::And(load_ints(bytes + at * kFloatSize), hn::Set(kI32, kMagnitude));
    };
    Ints most = sizes(count - kLanes);
    for (Index at = 0; at < count - kLanes; at += kLanes) most = hn::Max(most, sizes(at));
    largest = hn::GetLane(hn::MaxOfLanes(kI32, most));
  }
  return __builtin_bit_cast(float, largest);
}

/// Halves away from zero, for a value that an int32 holds.
HWY_INLINE Ints round_step(Floats value) {
  const Floats pushed = value + hn::CopySignToAbs(splat(0.49999997F), value);
#if HWY_ARCH_ARM
  return hn::ConvertTo(kI32, pushed);
#else
  return Ints{NEURUN_X86(cvttps_epi32)(pushed.raw)};
#endif
}

/// The numbers are those of ops::quantize_steps().
template <Index kBits>
void quantize_block_row(const BlockLayout& given, const float* values, const StepScale* encoding,
                        float scale, std::byte* row) {
  using C = Codes<kBits>;
  using Step = std::conditional_t<C::kElementSize == 1, std::int8_t, std::int16_t>;
  const BlockLayout layout = given;  // A copy, which no store can change.
  StepScale steps = encoding != nullptr ? *encoding : StepScale{0, 0, -127};
  const float shift = -steps.zero_point * scale;
  __builtin_memcpy(row, &shift, kFloatSize);
  row += kFloatSize;
  const auto start_block = [&](const float* block, Index count) NEURUN_ALWAYS_INLINE {
    if (encoding != nullptr) return;
    const float range = largest_magnitude(block, count);
    scale = range / 127;
    steps.inverse = 127 / range;
    if (__builtin_isfinite(range + steps.inverse) != 0) [[likely]]
      return;
    scale = range * 0;
    steps.inverse = 0;
  };
  const auto prepare = [&](const float* run, Index count) NEURUN_ALWAYS_INLINE {
    Ints sums = hn::Zero(kI32);
    for (Index at = 0; at < layout.run; at += kLanes) {
      const Floats real = splat(steps.zero_point) + load(run + at) * splat(steps.inverse);
      // In this order NaN becomes a number.
      Ints whole = round_step(hn::Min(hn::Max(real, splat(steps.lowest)), splat(127)));
      if (count < layout.run) [[unlikely]] {
        const auto kept = static_cast<std::size_t>(lesser(greater(count - at, 0), kLanes));
        whole = hn::IfThenElseZero(hn::FirstN(kI32, kept), whole);
      }
      sums = sums + whole;
      const hn::Rebind<Step, decltype(kI32)> narrow;
      hn::StoreU(hn::DemoteTo(narrow, whole), narrow, reinterpret_cast<Step*>(row) + at);
    }
    row += layout.run * C::kElementSize;
    const std::int32_t sum = hn::GetLane(hn::SumOfLanes(kI32, sums));
    const RunTerms terms{scale, C::Sums::start_at(C::kIsCentred ? 0 : -C::kMiddle * sum),
                         static_cast<float>(sum) * scale};
    __builtin_memcpy(row, &terms, kRunTermsSize);
    row += kRunTermsSize;
  };
  for_each_input_run(layout, values, start_block, prepare);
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
  for_each_input_run(layout, values, [](const float*, Index) NEURUN_ALWAYS_INLINE {}, prepare);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
