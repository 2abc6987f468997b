#pragma once

#include <cstdint>
#include <span>

#include "ops/nn/convolution.h"

namespace neurun::core::ops {

/// A step is round(zero_point + x * inverse) within [lowest, 127], less the zero point.
struct StepEncoding {
  float scale;
  float inverse;
  float zero_point;
  float lowest;
};

/// For a batch that lies in [low, high], which holds zero.
StepEncoding step_encoding(double low, double high, InputQuantization quantization);

/// The int8 form of one batch of a hybrid layer's input. Writes each element less the zero point to
/// `steps`, and returns the scale. A batch with an element that is not finite has the scale NaN.
float quantize_steps(std::span<const float> batch, InputQuantization quantization,
                     std::span<std::int16_t> steps);

}  // namespace neurun::core::ops
