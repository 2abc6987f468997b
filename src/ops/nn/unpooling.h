// A maximum pool that remembers where each maximum was, and its inverse. A position is
// y * width + x inside the window, in a float or an integer tensor.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "ops/support/window.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

/// (input [N,H,W,C]) -> (maxima, positions). The first of equal elements wins.
struct MaxPoolWithArgmax {
  static constexpr std::string_view kName = "MaxPoolWithArgmax";
  std::int32_t height = 1;
  std::int32_t width = 1;
  Window2D window{};
  Clamp clamp{};
  /// A position is then (n * H + y) * W + x in the input.
  bool gives_pixels = false;

  void fields(auto&& f) const {
    f("height", height);
    f("width", width);
    f("window", window);
    f("clamp", clamp);
    if (gives_pixels) f("gives_pixels", gives_pixels);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,H,W,C], positions): zeros, with each element put at its position. The size is that of
/// WindowAxis::transposed_sweep() without a wanted output.
struct MaxUnpool {
  static constexpr std::string_view kName = "MaxUnpool";
  std::int32_t height = 1;
  std::int32_t width = 1;
  Window2D window{};

  void fields(auto&& f) const {
    f("height", height);
    f("width", width);
    f("window", window);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
