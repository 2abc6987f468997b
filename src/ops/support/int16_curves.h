// Curves from int16 to int16. LiteRT interpolates in tables, several steps from the true value.
// Recurrent models feed that back, so only the same tables give its answers.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "tensor/tensor_type.h"

namespace neurun::core::ops {

/// Logistic and tanh, to an output of the scale kOutputScale.
class Int16Sigmoid {
 public:
  static constexpr float kOutputScale = 0x1p-15F;

  explicit Int16Sigmoid(float input_scale);

  [[nodiscard]] std::int64_t logistic(std::int64_t stored) const;
  [[nodiscard]] std::int64_t tanh(std::int64_t stored) const;

 private:
  /// The real value, in units of 1 / (3 * 4096).
  [[nodiscard]] std::int64_t rescaled(std::int64_t stored) const;

  std::int64_t multiplier_ = 0;
  int shift_ = 0;
};

/// Any curve, as 512 chords over the input's range.
class Int16Chords {
 public:
  Int16Chords(FunctionRef<double(double)> curve, const Quantization& input, float output_scale);

  [[nodiscard]] std::int64_t operator()(std::int64_t stored) const;

 private:
  static constexpr int kChords = 512;

  std::array<std::int64_t, kChords + 1> knots_{};
};

/// Turns stored inputs into shares of 2^15. `scale` is that of the input, times beta.
void int16_softmax(std::span<std::int64_t> line, double scale);

}  // namespace neurun::core::ops
