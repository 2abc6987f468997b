#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

enum class UnaryKind : std::uint8_t {
  kAbs,
  kCeil,
  kClamp,
  kCos,
  kElu,  ///< alpha * (exp(x) - 1) below zero.
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSwish,
  kLeakyRelu,  ///< alpha * x below zero.
  kLog,
  kLogicalNot,
  kLogistic,
  kNeg,
  kRound,  ///< Half to even.
  kRsqrt,
  kSign,
  kSin,
  kSqrt,
  kSquare,
  kTanh,
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCosh,
  kErf,
  kExpm1,
  kLog1p,
  kSinh,
  kSoftplus,
  kTan,
};
std::string_view to_string(UnaryKind kind);

/// (input). Quantized tensors go by real value, and the output has its own scale.
struct Unary {
  static constexpr std::string_view kName = "Unary";
  UnaryKind kind = UnaryKind::kClamp;
  Clamp clamp{};  ///< Only for kClamp.
  float alpha = 1;

  void fields(auto&& f) const {
    f("kind", kind);
    if (kind == UnaryKind::kClamp) f("clamp", clamp);
    if (kind == UnaryKind::kElu || kind == UnaryKind::kLeakyRelu) f("alpha", alpha);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
