// Layers with int16 data round as LiteRT does, since a recurrent model amplifies one step of
// difference: the output is floor(sum * factor + 0.5) in double, plus the zero point, clamped.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensor/tensor_type.h"

namespace neurun::core {

/// For a channel of a convolution or a matrix product. Unless the weights are one matrix, it has
/// only 15 significant bits.
inline double int16_layer_factor(const TensorType& input, const TensorType& weights,
                                 std::int64_t channel, const TensorType& output) {
  const double factor =
      double{input.quant.scale} * weights.quant.scale_at(channel) / output.quant.scale;
  if (weights.shape.rank() == 2) return factor;
  constexpr int kBits = 15;
  int exponent = 0;
  const double mantissa = std::round(std::ldexp(std::frexp(factor, &exponent), kBits));
  return std::ldexp(std::fmin(mantissa, INT16_MAX), exponent - kBits);
}

}  // namespace neurun::core
