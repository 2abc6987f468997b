#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (diagonal [...,N]) -> [...,N,N], with real zeros elsewhere.
struct MatrixDiag {
  static constexpr std::string_view kName = "MatrixDiag";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [...,M,N], diagonal [...,min(M,N)]).
struct MatrixSetDiag {
  static constexpr std::string_view kName = "MatrixSetDiag";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
