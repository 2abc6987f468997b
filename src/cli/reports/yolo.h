// Decodes the outputs of YOLO detectors.
#pragma once

#include "cli/media/ultralytics.h"
#include "cli/reports/findings.h"

namespace neurun::cli {

struct YoloSettings {
  const YoloDescription& description;
  const std::optional<Labels>& labels;
  const PictureLayout& picture;
  double threshold;
  /// By default that of the version's own tools.
  std::optional<double> overlap;
  std::size_t most;
  bool wants_mask;
};

struct YoloResult {
  /// The best first.
  std::vector<Detection> detections;
  /// A segmenter's, over the whole picture. Its classes count from 1.
  std::optional<Mask> mask;
  /// The outputs that these came from.
  std::vector<std::size_t> places;
};

/// Nothing if the outputs have none of the forms that YOLO is exported in.
std::optional<YoloResult> find_yolo(std::span<const TensorRef> outputs,
                                    const YoloSettings& settings);

}  // namespace neurun::cli
