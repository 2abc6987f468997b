// The arithmetic of float and hybrid cells. Only constructors allocate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/context.h"
#include "ops/nn/convolution.h"
#include "ops/recurrent/cell.h"
#include "ops/support/floats.h"

namespace neurun::core::ops {

float dot(std::span<const float> a, const float* b);
float activate(CellActivation activation, float value);
void activate(CellActivation activation, std::span<float> values);

/// The real values of an input; none if it is omitted.
Floats optional_floats(const EvalContext& context, std::size_t input);

/// Fills `sums` with the bias, or with zeros if there is none.
void start_from_bias(const Floats& bias, std::span<float> sums);

/// A vector that weights multiply, with the int8 form that hybrid weights want of it.
class Signal {
 public:
  Signal(std::size_t width, InputQuantization quantization);

  /// `values` has the width, and stays as it is while the signal is in use.
  void set(std::span<const float> values);

 private:
  friend class Weights;

  InputQuantization quantization_;
  std::span<const float> reals_;
  std::vector<std::int16_t> steps_;  ///< The int8 form less its zero point.
  float scale_ = 0;
};

/// A matrix [rows,width], a diagonal one given as [rows], or nothing.
class Weights {
 public:
  Weights() = default;
  /// Int8 weights are dequantized if the signals are not quantized.
  Weights(const EvalContext& context, std::size_t input, InputQuantization quantization);

  [[nodiscard]] bool empty() const { return !int8_ && reals_.empty(); }
  /// sums += this * signal.
  void add_product(const Signal& signal, std::span<float> sums) const;

 private:
  Floats reals_;
  std::optional<TensorView> int8_;
  bool diagonal_ = false;
};

}  // namespace neurun::core::ops
