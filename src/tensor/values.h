// Whole tensors as plain numbers, so that an operation's reference code is written once for
// every element type.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/view.h"

namespace neurun::core {

/// What the elements mean: quantized ones are dequantized (in float32), bools are 0 or 1.
std::vector<double> read_reals(TensorView tensor);

/// The inverse of read_reals(). Integers round half to even and saturate, and NaN becomes zero.
void write_reals(MutableView tensor, std::span<const double> values);

/// The stored numbers of an integer or bool tensor, without regard to quantization.
std::vector<std::int64_t> read_integers(TensorView tensor);

/// The inverse of read_integers(). A number that does not fit wraps around.
void write_integers(MutableView tensor, std::span<const std::int64_t> values);

float half_to_float(std::uint16_t bits);
void widen_halves(std::span<const std::uint16_t> halves, float* floats);
std::uint16_t float_to_half(float value);

}  // namespace neurun::core
