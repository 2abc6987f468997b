#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class ResizeKind : std::uint8_t { kBilinear, kNearest };
std::string_view to_string(ResizeKind kind);

/// (input [N,H,W,C], size [2]), height first. A float `size` holds factors instead, and each extent
/// is floor(float32(extent * factor)). Output o reads the input at o * ratio, or with `half_pixel`
/// at (o + 0.5) * ratio - 0.5, where the ratio is input / output, or with `align_corners` (input -
/// 1) / (output - 1). Nearest takes that position without the - 0.5 and rounds it down, or with
/// `align_corners` to the nearest. Nearest copies stored elements; bilinear goes by real value.
struct Resize {
  static constexpr std::string_view kName = "Resize";
  ResizeKind kind = ResizeKind::kBilinear;
  bool align_corners = false;
  bool half_pixel = false;

  void fields(auto&& f) const {
    f("kind", kind);
    f("align_corners", align_corners);
    f("half_pixel", half_pixel);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
