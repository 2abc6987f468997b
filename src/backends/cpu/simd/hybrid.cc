#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Calls visit(vector, first index) for all of `count` floats. A short row is followed by zeros.
HWY_INLINE void for_each_vector(const float* values, Index count, auto visit) {
  Pack<float, kLanes> staged{};
  if (count < kLanes) {
    for (Index i = 0; i < count; ++i) staged[i] = values[i];
    values = staged.items;
  }
  for (Index v = 0; v * kLanes < count; ++v) {
    const Index at = vector_start(v, count);
    visit(load(values + at), at);
  }
}

void widen_extremes(const float* values, Index count, Extremes& extremes) {
  Floats low = splat(extremes.low);
  Floats high = splat(extremes.high);
  Floats poison = hn::Zero(kF32);  // Infinity and NaN less themselves are NaN.
  for_each_vector(values, count, [&](Floats x, Index /*at*/) NEURUN_ALWAYS_INLINE {
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    poison = hn::Or(poison, hn::Sub(x, x));
  });
  extremes = {hn::GetLane(hn::MinOfLanes(kF32, low)), hn::GetLane(hn::MaxOfLanes(kF32, high)),
              extremes.is_finite && hn::AllFalse(kF32, hn::IsNaN(poison))};
}

void quantize_to_steps(const float* values, Index count, const StepScale& scale, std::byte* out) {
  const hn::Rebind<std::int16_t, decltype(kI32)> narrow;
  const Floats inverse = splat(scale.inverse);
  const Floats zero_point = splat(scale.zero_point);
  const Floats lowest = splat(scale.lowest);
  for_each_vector(values, count, [&](Floats x, Index at) NEURUN_ALWAYS_INLINE {
    const Ints stored = round_half_away(clamp(zero_point + x * inverse, lowest, splat(127)));
    hn::StoreU(hn::DemoteTo(narrow, stored - hn::ConvertTo(kI32, zero_point)), narrow,
               reinterpret_cast<std::int16_t*>(out) + at);
  });
}

void scale_sums(const std::int32_t* sums, Index count, float row_scale, const float* scales,
                const float* bias, const Finish& finish, std::byte* out) {
  const auto result = [&](Index at) NEURUN_ALWAYS_INLINE {
    const Floats sum = hn::ConvertTo(kF32, hn::LoadU(kI32, sums + at));
    return clamp(hn::MulAdd(sum, load(scales + at) * splat(row_scale), load(bias + at)), finish);
  };
  if (count < kLanes) return store_part(result(0), count * kFloatSize, out);
  map_to_floats(count, out, result);
}

}  // namespace

void add_hybrid(Kernels& kernels) {
  kernels.hybrid = {
      .widen_extremes = widen_extremes, .quantize = quantize_to_steps, .scale_sums = scale_sums};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
