// Boxes (x1, y1, x2, y2) moved by deltas (dx, dy, dw, dh): the centre by dx times the width, the
// width by the factor exp(dw), and so for y. The result is cut to its image's (height, width).
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (boxes [N,4], deltas [N,4C], int32 image of each box [N], image sizes [B,2]) -> [N,4C].
struct TransformBoxes {
  static constexpr std::string_view kName = "TransformBoxes";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (scores [B,H,W,A], deltas [B,H,W,4A], anchors [A,4], image sizes [B,2]) -> (scores [K], boxes
/// [K,4], int32 images [K]). Puts the anchors at every place of the map and moves them; takes an
/// image's best; drops the small ones; and suppresses those that overlap.
struct GenerateProposals {
  static constexpr std::string_view kName = "GenerateProposals";
  float stride_y = 1;
  float stride_x = 1;
  std::int32_t limit_before = -1;  ///< Before suppression; negative for no limit.
  std::int32_t limit_after = -1;
  float overlap_threshold = 0;  ///< This much overlap or more suppresses.
  float min_size = 0;           ///< Both sides must be longer.

  void fields(auto&& f) const {
    f("stride_y", stride_y);
    f("stride_x", stride_x);
    f("limit_before", limit_before);
    f("limit_after", limit_after);
    f("overlap_threshold", overlap_threshold);
    f("min_size", min_size);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
