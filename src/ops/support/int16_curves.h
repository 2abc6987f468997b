// Curves from int16 to int16. LiteRT interpolates in tables, several steps from the true value.
// Recurrent models feed that back, so only the same tables give its answers.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/function_ref.h"
#include "ops/recurrent/fixed_point.h"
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

/// A share of 2^15 is an element's weight times the inverse of the weights' sum.
class Int16Softmax {
 public:
  /// It stands for factor / 2^bits.
  struct Inverse {
    std::int16_t factor;
    int bits;
  };

  /// `scale` is that of the input, times beta.
  explicit Int16Softmax(double scale);

  /// Of an element that lies so many steps below the largest.
  [[nodiscard]] std::int64_t weight(std::int64_t distance) const;
  static Inverse inverse_of(std::int64_t sum);
  /// Turns stored inputs into shares.
  void operator()(std::span<std::int64_t> line) const;

 private:
  Multiplier to_exponent_;
};

}  // namespace neurun::core::ops
