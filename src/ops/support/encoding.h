// Changing how quantized numbers are stored, by the rules of Quantize.
#pragma once

#include <cstddef>
#include <optional>

#include "ops/context.h"
#include "ops/support/elements.h"

namespace neurun::core::ops {

/// Between tensors of one size. The output is quantized in at most 32 bits.
void quantize(TensorView input, MutableView output, bool to_even = false);

/// Checks that the input has the output's element type, and that Recoded can convert it.
void expect_recodable(const InferContext& context, std::size_t input);

/// A tensor as another one would store it. Only if both are quantized can that differ.
class Recoded {
 public:
  Recoded(TensorView input, const TensorType& like);
  [[nodiscard]] TensorView view() { return converted_ ? TensorView(converted_->view()) : input_; }

 private:
  TensorView input_;
  std::optional<Temporary> converted_;
};

}  // namespace neurun::core::ops
