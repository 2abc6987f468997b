#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Some floats, or if they fill no vector, a copy that is followed by zeros.
class WholeVector {
 public:
  HWY_INLINE WholeVector(const float* values, Index count) : values_(values) {
    if (count >= kLanes) return;
    for (Index i = 0; i < kLanes; ++i) staged_[i] = i < count ? values[i] : 0;
    values_ = staged_.items;
  }
  [[nodiscard]] HWY_INLINE const float* values() const { return values_; }

 private:
  const float* values_;
  Pack<float, kLanes> staged_;
};

void widen_extremes(const float* values, Index count, Extremes& extremes) {
  Floats low = splat(extremes.low);
  Floats high = splat(extremes.high);
  Floats poison = hn::Zero(kF32);  // Infinity and NaN less themselves are NaN.
  const WholeVector whole(values, count);
  for (Index v = 0; v * kLanes < count; ++v) {
    const Floats x = load(whole.values() + vector_start(v, count));
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    poison = hn::Or(poison, hn::Sub(x, x));
  }
  extremes = {hn::GetLane(hn::MinOfLanes(kF32, low)), hn::GetLane(hn::MaxOfLanes(kF32, high)),
              extremes.is_finite && hn::AllFalse(kF32, hn::IsNaN(poison))};
}

void quantize_to_steps(const float* values, Index count, const StepScale& scale, std::byte* out) {
  constexpr Finish kInt8{.zero_point = 128, .highest = 255, .flip = 0x80};
  const Floats inverse = splat(scale.inverse);
  const Floats zero_point = splat(scale.zero_point);
  const Floats lowest = splat(scale.lowest);
  const WholeVector whole(values, count);
  map_to_bytes(greater(count, kLanes), out, kInt8, [&](Index at) NEURUN_ALWAYS_INLINE {
    const Floats real = zero_point + load(whole.values() + at) * inverse;
    return hn::ConvertTo(kF32, round_half_away(clamp(real, lowest, splat(127))));
  });
}

void scale_sums(const HybridSums& given, const Finish& finish) {
  const HybridSums row = given;  // A copy, which no store can change.
  const auto result = [&](Index at) NEURUN_ALWAYS_INLINE {
    const Ints sum =
        load_ints(row.sums + at) - load_ints(row.weight_sums + at) * hn::Set(kI32, row.zero_point);
    const Floats scale = load(row.scales + at) * splat(row.row_scale);
    return clamp(hn::MulAdd(hn::ConvertTo(kF32, sum), scale, load(row.bias + at)), finish);
  };
  if (row.count < kLanes) return store_part(result(0), row.count * kFloatSize, row.out);
  map_to_floats(row.count, row.out, result);
}

void requantize_sums(const std::int32_t* sums, Index count, float scale, const Finish& finish,
                     std::byte* out) {
  const auto scaled = [&](Index at) NEURUN_ALWAYS_INLINE {
    return hn::ConvertTo(kF32, load_ints(sums + at)) * splat(scale);
  };
  if (count >= kLanes) return map_to_bytes(count, out, finish, scaled);
  const Floats all = scaled(0);
  store_part(requantize(all, all, all, all, finish), count, out);
}

}  // namespace

void add_hybrid(Kernels& kernels) {
  kernels.hybrid = {.widen_extremes = widen_extremes,
                    .quantize = quantize_to_steps,
                    .scale_sums = scale_sums,
                    .requantize_sums = requantize_sums};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
