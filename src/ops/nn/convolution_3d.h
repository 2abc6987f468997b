// Convolutions of float volumes, NDHWC. The bias may be omitted.
#pragma once

#include <string_view>

#include "ops/context.h"
#include "ops/support/window.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

/// (input [N,D,H,W,C], weights [KD,KH,KW,C/groups,O], bias [O]). The shapes give the groups.
struct Conv3D {
  static constexpr std::string_view kName = "Conv3D";
  Window3D window{};
  Clamp clamp{};

  void fields(auto&& f) const {
    f("window", window);
    f("clamp", clamp);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,D,H,W,C], weights [KD,KH,KW,O,C], output shape [5], bias [O]). The output shape is
/// read as by TransposeConv2D.
struct TransposeConv3D {
  static constexpr std::string_view kName = "TransposeConv3D";
  Window3D window{};
  Clamp clamp{};

  void fields(auto&& f) const {
    f("window", window);
    f("clamp", clamp);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
