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
  const WholeVector whole(values, count);
  const Index last = greater(count - kLanes, 0);
  Floats low = splat(extremes.low);
  Floats high = splat(extremes.high);
  Floats poison = hn::Zero(kF32);  // Infinity and NaN times zero are NaN.
  for (Index at = 0; at < count; at += 2 * kLanes) {
    const Floats a = load(whole.values() + lesser(at, last));
    const Floats b = load(whole.values() + lesser(at + kLanes, last));
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    poison = hn::Or(poison, a * hn::Zero(kF32) * b);
  }
  extremes = {hn::GetLane(hn::MinOfLanes(kF32, low)), hn::GetLane(hn::MaxOfLanes(kF32, high)),
              extremes.is_finite && hn::AllFalse(kF32, hn::IsNaN(poison))};
}

void quantize_to_steps(const float* values, Index count, const StepScale& scale, std::byte* out) {
  // The scale keeps the steps near their range, so they are clamped only once they are bytes.
  const Finish int8{.zero_point = 128,
                    .lowest = static_cast<std::uint8_t>(scale.lowest + 128),
                    .highest = 255,
                    .flip = 0x80};
  const Floats inverse = splat(scale.inverse);
  const Floats zero_point = splat(scale.zero_point);
  const WholeVector whole(values, count);
  map_to_bytes(greater(count, kLanes), out, int8, [&](Index at) NEURUN_ALWAYS_INLINE {
    const Floats real = zero_point + load(whole.values() + at) * inverse;
    return truncate_to_ints(real + hn::CopySign(splat(kAlmostHalf), real));
  });
}

void scale_sums(const HybridSums& given, const Finish& given_finish) {
  const HybridSums block = given;  // Copies, which no store can change.
  const Finish finish = given_finish;
  for (Index row = 0; row < block.rows; ++row) {
    const StepMeaning meaning = block.meanings[row];
    const Ints zero_point = hn::Set(kI32, meaning.zero_point + block.offset);
    const std::byte* sums = block.sums + row * block.sums_stride;
    std::byte* out = block.out + row * block.out_stride;
    const float* bias = block.bias != nullptr ? block.bias : reinterpret_cast<const float*>(out);
    const auto result = [&](Index at) NEURUN_ALWAYS_INLINE {
      const Ints sum =
          load_ints(sums + at * kFloatSize) - load_ints(block.weight_sums + at) * zero_point;
      const Floats scale = load(block.scales + at) * splat(meaning.scale);
      return clamp(hn::MulAdd(hn::ConvertTo(kF32, sum), scale, load(bias + at)), finish);
    };
    if (block.columns < kLanes) {
      store_part(result(0), block.columns * kFloatSize, out);
    } else {
      map_to_floats(block.columns, out, result);
    }
  }
}

}  // namespace

void add_hybrid(Kernels& kernels) {
  kernels.hybrid = {
      .widen_extremes = widen_extremes, .quantize = quantize_to_steps, .scale_sums = scale_sums};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
