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
float activate(CellFunction function, float value);
void activate(CellFunction function, std::span<float> values);

/// A limit of zero is none.
float clip_magnitude(float value, float limit);

/// None if the input is omitted.
std::span<const std::int32_t> optional_lengths(const EvalContext& context, std::size_t input);

/// The state that leaves as `output`, before the first step.
std::vector<float> first_state(const EvalContext& context, std::size_t state, std::size_t output,
                               std::span<const std::int32_t> lengths);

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
  /// 8-bit weights are dequantized if the signals are not quantized.
  Weights(const EvalContext& context, std::size_t input, InputQuantization quantization);

  [[nodiscard]] bool empty() const { return !stored_ && reals_.empty(); }
  /// sums += this * signal.
  void add_product(const Signal& signal, std::span<float> sums) const;

 private:
  Floats reals_;
  /// Of weights that meet steps.
  std::optional<TensorView> stored_;
  bool diagonal_ = false;
};

}  // namespace neurun::core::ops
