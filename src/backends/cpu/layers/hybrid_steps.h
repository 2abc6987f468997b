// How a hybrid layer makes int8 steps of a float image, as ops::quantize_steps() does.
#pragma once

#include <memory>

#include "backends/cpu/layers/stage.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {

simd::Extremes extremes_of(const simd::HybridLoops& loops, const Image& image,
                           const std::byte* floats);

/// Writes the `wanted` pixels as dense int8, and up to a vector more.
simd::StepMeaning quantize_pixels(const simd::HybridLoops& loops,
                                  ops::InputQuantization quantization,
                                  const simd::Extremes& extremes, const Image& image,
                                  const std::byte* floats, Range wanted, std::byte* steps);

/// The same for each of `count` rows on its own. `row` is one of them, with their stride as its
/// pitch.
void quantize_rows(const simd::HybridLoops& loops, ops::InputQuantization quantization,
                   const Image& row, const std::byte* floats, Index count,
                   simd::StepMeaning* meanings, std::byte* steps);

/// Gives the real values of an image's steps, as a dense image.
std::unique_ptr<Stage> make_step_rounding(const Lowering& lowering, const Image& in, Index batches,
                                          ops::InputQuantization quantization);

}  // namespace neurun::core::cpu
