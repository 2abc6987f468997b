#pragma once

#include <cstdint>
#include <string_view>

#include "ops/nn/resample.h"

namespace neurun::core::ops {

/// What lies around an image. A reflection turns where the grid has -1 and 1.
enum class Surround : std::uint8_t { kZeros, kBorder, kReflection };
std::string_view to_string(Surround surround);

enum class GridUnits : std::uint8_t {
  kEdges,    ///< -1 and 1 are the outer edges of the first and the last pixel.
  kCentres,  ///< They are their centres.
  kPixels,   ///< 0 is the centre of the first pixel, and 1 that of the second.
};
std::string_view to_string(GridUnits units);

/// (image [N,...,C], grid [N,...,coordinates]) -> the grid's shape with C last: the image at each
/// of the grid's points, which have a coordinate for each axis of pixels, the last axis first.
/// Nearest rounds half to even. No point lies over kFarthest pixels away, and NaN is that far
/// before.
struct GridSample {
  static constexpr std::string_view kName = "GridSample";
  static constexpr float kFarthest = 1 << 24;
  Interpolation interpolation = Interpolation::kLinear;
  Surround surround = Surround::kZeros;
  GridUnits units = GridUnits::kEdges;

  void fields(auto&& f) const {
    f("interpolation", interpolation);
    f("surround", surround);
    f("units", units);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
