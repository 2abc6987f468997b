#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (float [...,N,N]) -> [...].
struct Determinant {
  static constexpr std::string_view kName = "Determinant";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
