// Convolutions that scatter: each input pixel adds to a window of the output.
#pragma once

#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"

namespace neurun::core::ops {

/// (input [N,H,W,C], weights [O,KH,KW,C/groups], output shape [4], bias [O]), in the types and by
/// the rules of convolution.h. Only the height and width of the output shape are read. It may be
/// omitted: see WindowAxis::transposed_sweep().
struct TransposeConv2D {
  static constexpr std::string_view kName = "TransposeConv2D";
  Window2D window{};
  Clamp clamp{};
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("window", window);
    f("clamp", clamp);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
