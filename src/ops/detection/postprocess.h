#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// The end of a single-shot detector: (scores [B,N,C], box encodings [B,N,4 or more], anchors
/// [N,4]) -> (scores [B,K], boxes [B,K,4], classes [B,K], counts [B]), best first and padded with
/// zeros, where K = limit * classes_per_box. Anchors are (y, x, height, width), encodings their
/// changes (dy, dx, log dh, log dw) times `scales`, and boxes (y1, x1, y2, x2).
struct DetectionPostProcess {
  static constexpr std::string_view kName = "DetectionPostProcess";
  std::array<float, 4> scales{1, 1, 1, 1};
  /// The last so many scores of a box are classes. By default that is all but the first.
  std::optional<std::int32_t> classes{};
  std::int32_t first_label = 0;  ///< What the first of them is called in the output.
  float score_threshold = 0;     ///< The least score that counts.
  float overlap_threshold = 0;   ///< The most overlap that does not suppress.
  std::int32_t limit = 1;
  /// With this, boxes suppress only those of their own class, and a class has at most so many.
  /// Without, a box competes with its best score, and is listed once for each of its best classes.
  std::optional<std::int32_t> limit_per_class{};
  std::int32_t classes_per_box = 1;
  /// A box's entries are padded to `classes_per_box`, and a count is of boxes rather than entries.
  bool group_by_box = false;

  void fields(auto&& f) const {
    f("scales", scales);
    f("classes", classes);
    f("first_label", first_label);
    f("score_threshold", score_threshold);
    f("overlap_threshold", overlap_threshold);
    f("limit", limit);
    f("limit_per_class", limit_per_class);
    f("classes_per_box", classes_per_box);
    f("group_by_box", group_by_box);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
