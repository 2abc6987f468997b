#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/context.h"
#include "ops/support/spacing.h"

namespace neurun::core::ops {

enum class ResizeKind : std::uint8_t { kBilinear, kNearest };
std::string_view to_string(ResizeKind kind);

/// The two inputs that an output lies between, along one axis. For kNearest both are the nearest.
struct Sample {
  std::int64_t low;
  std::int64_t high;
  float weight;  ///< Of `high`.
};

/// (input [N,H,W,C], size [2]), height first. A float `size` holds factors instead, and each extent
/// is floor(float32(extent * factor)). Nearest copies stored elements. Quantized bilinear blends
/// float(stored - zero point) as a + (b - a) * weight in float32, first along x and then along y,
/// and gives Requantizer(that * rescale_factor(input scale, output scale)).
struct Resize {
  static constexpr std::string_view kName = "Resize";
  ResizeKind kind = ResizeKind::kBilinear;
  /// The ratio is (input - 1) / (output - 1) instead of input / output. Nearest rounds instead of
  /// rounding down.
  bool align_corners = false;
  /// Output o lies at (o + 0.5) * ratio, less 0.5 for bilinear, instead of at o * ratio.
  bool half_pixel = false;
  /// Bilinear rounds the ratio to 1024ths, as fixed-point implementations do.
  bool coarse_ratio = false;
  /// Takes the place of those three.
  std::optional<Spacing> spacing{};
  /// For the spacing, height first. A 0 stands for the ratio of the extents.
  std::array<float, 2> scales{};

  /// One for each output along axis 1 or 2. Neither extent may be zero.
  [[nodiscard]] std::vector<Sample> samples(int axis, std::int64_t input,
                                            std::int64_t output) const;

  void fields(auto&& f) const {
    f("kind", kind);
    f("align_corners", align_corners);
    f("half_pixel", half_pixel);
    f("coarse_ratio", coarse_ratio);
    if (!spacing) return;
    f("spacing", spacing);
    f("scales", scales);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
