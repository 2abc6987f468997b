#pragma once

#include <vector>

#include "backends/cpu/layers/stage.h"
#include "backends/cpu/layers/winograd_tiling.h"

namespace neurun::core::cpu {

/// Takes a stage's tiles to their points and back. Tiles are counted from the work's first row.
class WinogradTransforms {
 public:
  /// The points of some tiles.
  struct Points {
    std::byte* data;
    Index tile_size;
    Index point_stride;
  };

  WinogradTransforms(const Stage& stage, const simd::WinogradKernels& winograd,
                     const TensorType& input);

  void to_points(const StageWork& work, Range tiles, Points points) const;
  /// `like` has what the tiles share: the panel's width, bias and scales, the finish, and as its
  /// output, the panel's first channel in the work's first pixel.
  void from_points(const StageWork& work, Range tiles, Points points,
                   simd::WinogradTile like) const;

 private:
  /// Tiles that follow each other along a row of them, or down an image that has no such rows.
  struct Line {
    Index index;  ///< Among the tiles at hand.
    Index y;
    Index x;
    Index count;
  };

  /// `take` says how many of a line's first tiles it has dealt with, and is called until all are.
  void for_each_line(Range tiles, FunctionRef<Index(const Line&)> take) const;
  /// How many of its first tiles end within these bounds, if each is so large. At least one.
  [[nodiscard]] Index count_within(const Line& line, Index rows, Index columns, Index bottom,
                                   Index right) const;
  [[nodiscard]] simd::TileSeries series(Index count, const Image& image,
                                        const Points& points) const;

  const Stage& stage_;
  const Layer& layer_;
  const simd::WinogradKernels& winograd_;
  WinogradTiling tiling_;
  Index columns_;
  /// From one of a line's tiles to the next.
  Line step_;
  std::uint8_t flip_;
  std::vector<std::byte> padding_;
};

}  // namespace neurun::core::cpu
