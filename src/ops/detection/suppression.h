// Non-maximum suppression. Of boxes with equal scores the first wins.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (boxes [N,4], scores [N], limit, overlap threshold, score threshold, sigma) -> (int32 indexes
/// [limit], their scores, int32 count). A box is any two opposite corners. One that overlaps a
/// chosen box by the threshold or more is dropped; with the optional sigma above zero, the others'
/// scores fall by exp(-overlap^2 / (2 sigma)). Only scores above their threshold count. Zeros pad.
struct NonMaxSuppression {
  static constexpr std::string_view kName = "NonMaxSuppression";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (boxes [B,N,4], scores [B,C,N], limit, overlap threshold, score threshold) -> (int64 rows of
/// image, class and box [B*C*min(limit,N),3], how many of them count [1]), by image, class and
/// falling score. The limit is for each class. A box is any two opposite corners, and is dropped if
/// it overlaps a chosen one by more than the threshold. A score must be above its own, if that is
/// given. Zeros pad.
struct ChooseBoxes {
  static constexpr std::string_view kName = "ChooseBoxes";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// The factor on a score whose box overlaps a chosen one.
enum class ScoreDecay : std::uint8_t {
  kHard,      ///< 0 from the overlap threshold on.
  kLinear,    ///< 1 - overlap from the overlap threshold on.
  kGaussian,  ///< exp(-overlap^2 / sigma).
};
std::string_view to_string(ScoreDecay decay);

/// (scores [N,C], boxes [N,4C], int32 image of each row [N]) -> (scores [K], boxes [K,4], int32
/// classes [K], int32 images [K]), for each image by class and then by score. The rows of an image
/// are adjacent. Class 0 is the background.
struct SuppressPerClass {
  static constexpr std::string_view kName = "SuppressPerClass";
  float score_threshold = 0;  ///< A score must be above this to start with.
  std::int32_t limit = -1;    ///< For each image; negative for none.
  ScoreDecay decay = ScoreDecay::kHard;
  float overlap_threshold = 0;
  float sigma = 1;
  float decayed_threshold = 0;  ///< A score that falls below this is dropped.

  void fields(auto&& f) const {
    f("score_threshold", score_threshold);
    f("limit", limit);
    f("decay", decay);
    f("overlap_threshold", overlap_threshold);
    f("sigma", sigma);
    f("decayed_threshold", decayed_threshold);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
