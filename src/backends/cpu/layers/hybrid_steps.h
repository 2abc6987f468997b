#pragma once

#include "backends/cpu/layers/layer.h"
#include "ops/convolution.h"

namespace neurun::core::cpu {

/// What int8 steps stand for. The scale is NaN if the floats were not all finite.
struct StepMeaning {
  float scale = 0;
  std::int32_t zero_point = 0;
};

/// As ops::quantize_steps() for a float image, but gives dense int8, and only the `wanted` pixels.
/// It may write a vector more.
StepMeaning quantize_image(const simd::HybridLoops& loops, ops::InputQuantization quantization,
                           const Image& image, const std::byte* floats, Range wanted,
                           std::byte* steps);

}  // namespace neurun::core::cpu
