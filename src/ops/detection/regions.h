// Operations on the regions (x1, y1, x2, y2) of feature maps.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// How regions are cut into bins. Their coordinates, divided by the strides, lie within the map.
struct RegionGrid {
  std::int32_t height = 1;
  std::int32_t width = 1;
  float stride_y = 1;
  float stride_x = 1;
  /// Or else they may lie anywhere. Zeros then surround the map, from one pixel off it.
  bool allows_outside = false;

  void fields(auto&& f) const {
    f("height", height);
    f("width", width);
    f("stride_y", stride_y);
    f("stride_x", stride_x);
    if (allows_outside) f("allows_outside", allows_outside);
  }
};

/// (maps [B,H,W,C], regions [N,4], int32 map of each region [N]) -> [N,height,width,C]: the mean of
/// evenly spaced bilinear samples in each bin. A region counts as at least one pixel each way.
struct RoiAlign {
  static constexpr std::string_view kName = "RoiAlign";
  static constexpr std::int32_t kMaxSamples = 1024;
  RegionGrid grid{};
  std::int32_t samples_y = 0;  ///< Zero for one in each pixel, rounded up.
  std::int32_t samples_x = 0;
  bool allows_small = false;  ///< A region keeps its size even below a pixel.
  bool takes_max = false;     ///< Of all the weighted pixels of all the samples.

  void fields(auto&& f) const {
    f("grid", grid);
    f("samples_y", samples_y);
    f("samples_x", samples_x);
    if (allows_small) f("allows_small", allows_small);
    if (takes_max) f("takes_max", takes_max);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// The same inputs and output: the maximum of the pixels that each bin touches, or zero if there
/// are none. A region's corners are rounded to pixels, and both belong to it.
struct RoiMaxPool {
  static constexpr std::string_view kName = "RoiMaxPool";
  RegionGrid grid{};

  void fields(auto&& f) const { f("grid", grid); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (heat maps [N,S,S,K], regions [N,4]) -> (scores [N,K], places (x, y) [N,K,2]): each map's peak,
/// refined by fitting a paraboloid to its neighbours, in the coordinates of its region.
struct HeatmapPeaks {
  static constexpr std::string_view kName = "HeatmapPeaks";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
