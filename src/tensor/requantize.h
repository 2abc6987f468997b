// The rule that makes 8-bit results the same bytes on every backend: exact integer accumulation,
// one float32 multiplication, round half to even, add the zero point, clamp.
#pragma once

#include <cstdint>
#include <limits>

#include "tensor/tensor_type.h"

namespace neurun::core {

/// Bounds on a real result. ReLU and its relatives are all of this form.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  static constexpr Clamp relu() { return {.min = 0}; }
  static constexpr Clamp relu6() { return {.min = 0, .max = 6}; }
  static constexpr Clamp relu1() { return {.min = -1, .max = 1}; }

  [[nodiscard]] constexpr bool is_none() const { return *this == Clamp{}; }
  /// NaN passes through.
  [[nodiscard]] constexpr double apply(double value) const {
    if (value < min) return min;
    return value > max ? max : value;
  }
  constexpr bool operator==(const Clamp&) const = default;
};

std::string to_string(const Clamp& clamp);

/// numerator / denominator as the rule's float32 factor. Never infinite or NaN.
float rescale_factor(double numerator, double denominator);

/// The last steps of the rule, for one output tensor of at most 32 bits, quantized per tensor.
struct Requantizer {
  /// The bounds are those of the type, narrowed to `clamp`'s rounded half away from zero.
  explicit Requantizer(const TensorType& output, Clamp clamp = {});

  /// Rounds half to even, adds the zero point and clamps.
  [[nodiscard]] std::int32_t operator()(float scaled) const;

  std::int32_t zero_point;
  std::int32_t min;
  std::int32_t max;
};

}  // namespace neurun::core
