// Quantizing floats by the range that they have in each run.
#pragma once

#include "backends/gpu/lowering/lowering.h"
#include "ops/nn/convolution.h"

namespace neurun::core::gpu {

/// What library/encodings.cl needs for a hybrid product's rule.
void add_step_rule(Source& source, const Target& target, ops::InputQuantization rule);

/// Adds the launches that make `steps` of each of the input's batches. `encodings` gets a scale and
/// a zero point for each.
void quantize_batches(const Lowering& lowering, ValueId input, Size batches, Size length,
                      ops::InputQuantization rule, const Tensor& steps, const Tensor& encodings,
                      Recipe& recipe);

Recipe lower_dynamic_quantize(const Lowering& lowering);

}  // namespace neurun::core::gpu
