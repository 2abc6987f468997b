#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class ComplexPartKind : std::uint8_t { kReal, kImaginary, kMagnitude };
std::string_view to_string(ComplexPartKind kind);

/// (complex64 input) -> float32.
struct ComplexPart {
  static constexpr std::string_view kName = "ComplexPart";
  ComplexPartKind kind = ComplexPartKind::kReal;

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
