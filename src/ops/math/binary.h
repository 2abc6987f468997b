#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

enum class BinaryKind : std::uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,             ///< Integers truncate, and dividing them by zero is an error.
  kFloorDiv,        ///< Dividing integers by zero is an error.
  kFloorDivOrZero,  ///< As kFloorDiv, but an integer divided by zero is zero.
  kFloorMod,
  kPow,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kPrelu,  ///< a, or a * b below zero.
  kAtan2,
  kLogicalAnd,
  kLogicalOr,
  kBitwiseXor,
  kRightShift,
  kBitwiseAnd,
  kLeftShift,  ///< Gives zero for a negative shift.
  kBitwiseOr,
  kTruncMod,  ///< What kDiv leaves of integers: it has the sign of a.
};
std::string_view to_string(BinaryKind kind);

/// (a, b), broadcast against each other. With a' = stored - zero point, and r(s) =
/// rescale_factor(s, output scale), quantized outputs are the Requantizer of
///   kAdd, kSub   float(a') * r(a's scale) +- float(b') * r(b's scale), each step in float32;
///   kMul         float(a' * b') * r(double(a's scale) * b's scale).
/// In int16 these three follow LiteRT's fixed point instead. The other kinds go by real value.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  BinaryKind kind = BinaryKind::kAdd;
  Clamp clamp{};

  void fields(auto&& f) const {
    f("kind", kind);
    f("clamp", clamp);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (inputs...), all of one shape and type: their sum.
struct AddN {
  static constexpr std::string_view kName = "AddN";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
