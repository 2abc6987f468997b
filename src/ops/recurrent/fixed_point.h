// The arithmetic of integer cells and int16 tensors. State feeds back, so a difference in rounding
// would grow: these follow the fixed-point rules of TFLite and NNAPI, not those of
// tensor/requantize.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "tensor/view.h"

namespace neurun::core::ops {

/// A gate's input has this many bits after the point; its result has 15.
inline constexpr int kGateFractionBits = 12;

template <class T>
T saturate_to(std::int64_t value) {
  using Limits = std::numeric_limits<T>;
  return static_cast<T>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
}

std::int64_t dot(std::span<const std::int16_t> a, const std::int8_t* b);

/// value / 2^bits, with halves away from zero.
std::int64_t rounding_shift(std::int64_t value, int bits);

/// A factor as mantissa * 2^(exponent - 31). Applying it rounds twice: after the multiplication,
/// and after the shift.
class Multiplier {
 public:
  Multiplier() = default;
  /// Throws for a factor that is negative or not a number. One above 2^30 counts as that.
  explicit Multiplier(double factor);
  /// 1 / sqrt(value), by Newton's method in fixed point.
  static Multiplier inverse_root(std::int32_t value);

  /// Saturates.
  [[nodiscard]] std::int32_t operator()(std::int64_t value) const;
  [[nodiscard]] std::int32_t mantissa() const { return mantissa_; }
  [[nodiscard]] int exponent() const { return exponent_; }

 private:
  std::int32_t mantissa_ = 0;
  int exponent_ = 0;
};

/// From 3 integer bits to none.
std::int16_t fixed_sigmoid(std::int16_t value);
/// From 0 to 6 integer bits to none.
std::int16_t fixed_tanh(std::int16_t value, int integer_bits = 15 - kGateFractionBits);

/// How many bits an int16 tensor has before the point. Throws unless fixed_tanh() can take that.
int integer_bits_of(const TensorType& type);

/// The largest stored magnitude that a clip allows, where zero is no clip.
std::int64_t stored_clip(float clip, const TensorType& type);

/// Each element less the zero point.
std::vector<std::int16_t> read_centred(TensorView tensor);
/// Adds a zero point, after which each element must fit.
void write_centred(MutableView tensor, std::span<const std::int16_t> values,
                   std::int32_t zero_point);

/// Throws unless the type has one scale, and no zero point unless it is 8 bits wide.
void expect_one_scale(const TensorType& type, std::size_t input);

}  // namespace neurun::core::ops
