#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "ops/support/window.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

enum class PoolKind : std::uint8_t { kAverage, kMax, kL2 };
std::string_view to_string(PoolKind kind);

/// (input [N,H,W,C]). Padding takes no part: `count` is the number of taps inside the image, and a
/// window with none gives zero. A quantized average is Requantizer(float(sum of (stored - zero
/// point)) * rescale_factor(input scale, double(output scale) * count)); a quantized maximum is
/// the same with the largest element for the sum and a count of 1.
struct Pool2D {
  static constexpr std::string_view kName = "Pool2D";
  PoolKind kind = PoolKind::kMax;
  std::int32_t height = 1;
  std::int32_t width = 1;
  Window2D window{};
  Clamp clamp{};

  void fields(auto&& f) const {
    f("kind", kind);
    f("height", height);
    f("width", width);
    f("window", window);
    f("clamp", clamp);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
