#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/context.h"
#include "ops/support/spacing.h"

namespace neurun::core::ops {

enum class Interpolation : std::uint8_t { kNearest, kLinear, kCubic };
std::string_view to_string(Interpolation interpolation);

/// Keys's cubic convolution kernel, whose slope at a distance of 1 is `slope`.
double cubic_weight(double distance, double slope);

/// How sizes are taken: as they are, or for one scale that stays within them or covers them.
enum class Fit : std::uint8_t { kStretch, kWithin, kCover };
std::string_view to_string(Fit fit);

/// (input, scales, sizes, region): a resize along any axes. It has either a float scale for each of
/// the `axes` or a size; the other is omitted or empty. Only Coordinates::kCrop has a region: all
/// the starts, and then all the ends. Past its edges the input repeats them.
///
/// The common forms are rewritten as Resize, which backends tune.
struct Resample {
  static constexpr std::string_view kName = "Resample";
  std::vector<std::int32_t> axes;
  Interpolation interpolation = Interpolation::kNearest;
  Spacing spacing{};
  Fit fit = Fit::kStretch;
  float cubic_slope = -0.75F;
  /// The kernel widens as an axis shrinks.
  bool antialias = false;
  /// Taps past the edges get no weight, and the others share theirs.
  bool excludes_outside = false;
  /// What a crop gives outside the input.
  float outside = 0;

  void fields(auto&& f) const {
    f("axes", axes);
    f("interpolation", interpolation);
    f("spacing", spacing);
    f("fit", fit);
    f("cubic_slope", cubic_slope);
    f("antialias", antialias);
    f("excludes_outside", excludes_outside);
    f("outside", outside);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
