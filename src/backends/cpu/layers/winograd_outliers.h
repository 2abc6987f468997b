// Winograd's transform mixes all the pixels of a tile. So each output has a rounding error in
// proportion to the largest of them, and becomes NaN if any is not finite, even if that pixel lies
// outside the output's own window. Such outputs are computed once more, directly.
#pragma once

#include <span>

#include "backends/cpu/layers/panels.h"
#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

struct FloatWinograd {
  const Stage& stage;
  const simd::Kernels& kernels;
  const simd::WinogradKernels& winograd;
  std::span<const Panel> panels;
  /// [panel][point][part][input channel][vector][lane].
  const std::byte* weights;
  const float* biases;
  simd::Finish finish;
};

Index mending_scratch_bytes(const Layer& layer, const simd::Kernels& kernels,
                            const simd::WinogradKernels& winograd, Index rows);

/// For work that the transform has done. Which outputs change depends on their tile alone, and so
/// not on how the image is divided among threads.
void mend_spoilt_outputs(const FloatWinograd& convolution, const StageWork& work);

}  // namespace neurun::core::cpu
