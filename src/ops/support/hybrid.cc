#include "ops/support/hybrid.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace neurun::core::ops {

StepEncoding step_encoding(double low, double high, InputQuantization quantization) {
  if (quantization == InputQuantization::kSymmetric) {
    const auto range = static_cast<float>(std::max(-low, high));
    return {range / 127, 127 / range, 0, -127};
  }
  const double scale = (high - low) / 255;
  // Both ends give the same zero point but for rounding, which is less at the nearer one.
  const bool from_low = 128 - low / scale < 127 + high / scale;
  const double zero_point = std::round(from_low ? -128 - low / scale : 127 - high / scale);
  const auto narrow_scale = static_cast<float>(scale);
  return {narrow_scale, 1 / narrow_scale, static_cast<float>(zero_point), -128};
}

float quantize_steps(std::span<const float> batch, InputQuantization quantization,
                     std::span<std::int16_t> steps) {
  std::ranges::fill(steps, 0);
  float low = 0;
  float high = 0;
  for (const float value : batch) {
    if (!std::isfinite(value)) return std::numeric_limits<float>::quiet_NaN();
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (low == high) return 0;
  const StepEncoding encoding = step_encoding(low, high, quantization);
  if (!std::isfinite(encoding.inverse)) return 0;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const float stored = std::round(encoding.zero_point + batch[i] * encoding.inverse);
    steps[i] = static_cast<std::int16_t>(std::clamp(stored, encoding.lowest, 127.0F) -
                                         encoding.zero_point);
  }
  return encoding.scale;
}

}  // namespace neurun::core::ops
