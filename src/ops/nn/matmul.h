#pragma once

#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"

namespace neurun::core::ops {

/// (a [...,M,K], b [...,K,N]) -> [...,M,N]. The leading axes broadcast, and a transposed operand
/// has its last two axes swapped. The types and rules are those of convolution.h with b as the
/// weights (quantized per tensor, or along N), and each row of a as a batch. Besides, b may be
/// int16 if a is, and integers give an unquantized int32 output the plain sum.
struct BatchMatMul {
  static constexpr std::string_view kName = "BatchMatMul";
  bool transpose_a = false;
  bool transpose_b = false;
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("transpose_a", transpose_a);
    f("transpose_b", transpose_b);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
