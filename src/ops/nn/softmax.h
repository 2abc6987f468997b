#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input). From an 8-bit input to a quantized output, with beta >= 0, each
/// element weighs softmax_weights()[largest stored - stored], and gives Requantizer(float(weight) *
/// rescale_factor(1, double(output scale) * sum of the weights)). The weights are integers, so the
/// order of the sum does not matter. With `log` it gives Requantizer(float(stored - largest stored)
/// * rescale_factor(double(beta) * input scale, output scale) - rescale_factor(log(sum / 2^23),
/// output scale)), each step in float32.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  float beta = 1;
  std::int32_t axis = -1;
  bool log = false;

  void fields(auto&& f) const {
    f("beta", beta);
    f("axis", axis);
    f("log", log);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// round(2^23 * exp(-beta * input_scale * distance)) for each distance.
std::array<std::int32_t, 256> softmax_weights(float beta, float input_scale);

}  // namespace neurun::core::ops
