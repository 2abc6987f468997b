#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input [...,C], sines, cosines): rotary position embedding, x * cosines + turned(x) * sines. The
/// tables broadcast to the input. turned() maps each pair (p, q) to (-q, p); the pairs are elements
/// i and i + C/2, or with `interleaved` neighbours.
struct Rope {
  static constexpr std::string_view kName = "Rope";
  bool interleaved = false;

  void fields(auto&& f) const { f("interleaved", interleaved); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
