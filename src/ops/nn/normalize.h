// Normalizations. Quantized tensors go by real value.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

/// (input): x / max(sqrt(sum of squares along the axis), epsilon).
struct L2Normalize {
  static constexpr std::string_view kName = "L2Normalize";
  std::int32_t axis = -1;
  float epsilon = 1e-6F;

  void fields(auto&& f) const {
    f("axis", axis);
    f("epsilon", epsilon);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): x / (bias + alpha * sum of squares within `radius` along the axis) ^ beta.
struct LocalResponseNorm {
  static constexpr std::string_view kName = "LocalResponseNorm";
  std::int32_t radius = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
  std::int32_t axis = -1;

  void fields(auto&& f) const {
    f("radius", radius);
    f("bias", bias);
    f("alpha", alpha);
    f("beta", beta);
    f("axis", axis);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,...,C], gamma, beta): (x - mean) / sqrt(variance + epsilon) * gamma + beta, over the
/// axes between the first and the last. Gamma and beta have one element or C, and may be omitted.
struct InstanceNorm {
  static constexpr std::string_view kName = "InstanceNorm";
  float epsilon = 1e-5F;
  Clamp clamp{};
  /// If above zero, the channels form so many runs, each with one mean and one variance.
  std::int32_t groups = 0;

  void fields(auto&& f) const {
    f("epsilon", epsilon);
    f("clamp", clamp);
    if (groups != 0) f("groups", groups);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [...,C], gamma, beta): (x - mean) / sqrt(variance + epsilon) * gamma + beta, along the
/// last axis. Gamma and beta have one element or C, and may be omitted.
struct LayerNorm {
  static constexpr std::string_view kName = "LayerNorm";
  float epsilon = 1e-5F;

  void fields(auto&& f) const { f("epsilon", epsilon); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [...,C], gamma): x / sqrt(mean of squares along the last axis + epsilon) * gamma. Gamma
/// has one element or C, and may be omitted.
struct RmsNorm {
  static constexpr std::string_view kName = "RmsNorm";
  float epsilon = 1e-6F;

  void fields(auto&& f) const { f("epsilon", epsilon); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (a [...,C], b, gamma, beta) -> (the norm of a + b, a + b), in float32. The two have one shape.
/// The norm is a LayerNorm if it `centres`, and else an RmsNorm.
struct NormOfSum {
  static constexpr std::string_view kName = "NormOfSum";
  bool centres = false;
  float epsilon = 1e-6F;

  void fields(auto&& f) const {
    f("centres", centres);
    f("epsilon", epsilon);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
