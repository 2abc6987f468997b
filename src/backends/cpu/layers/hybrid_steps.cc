#include "backends/cpu/layers/hybrid_steps.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "ops/hybrid.h"

namespace neurun::core::cpu {

StepMeaning quantize_image(const simd::HybridLoops& loops, ops::InputQuantization quantization,
                           const Image& image, const std::byte* floats, Range wanted,
                           std::byte* steps) {
  const auto for_each_run = [&](Range range, auto&& visit) {
    const Index together = image.pitch == image.pixel_size() ? range.size() : 1;
    for (Index i = range.begin; i < range.end; i += together) {
      visit(reinterpret_cast<const float*>(floats + i * image.pitch), together * image.channels, i);
    }
  };
  simd::Extremes seen;
  for_each_run({0, image.pixels()}, [&](const float* run, Index count, Index /*pixel*/) {
    loops.widen_extremes(run, count, seen);
  });
  const ops::StepEncoding encoding = ops::step_encoding(seen.low, seen.high, quantization);
  if (!seen.is_finite || !std::isfinite(encoding.inverse)) {
    std::memset(steps, 0, wanted.size() * image.channels);
    return {seen.is_finite ? 0 : std::numeric_limits<float>::quiet_NaN()};
  }
  for_each_run(wanted, [&](const float* run, Index count, Index pixel) {
    loops.quantize(run, count, {encoding.inverse, encoding.zero_point, encoding.lowest},
                   steps + (pixel - wanted.begin) * image.channels);
  });
  return {encoding.scale, static_cast<std::int32_t>(encoding.zero_point)};
}

}  // namespace neurun::core::cpu
