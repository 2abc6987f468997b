// What a model's outputs mean: classes, boxes or a mask.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/media/labels.h"
#include "cli/media/picture.h"
#include "neurun/tensor.h"

namespace neurun::cli {

struct ScoredClass {
  std::size_t index;
  /// Empty if it has none.
  std::string label;
  double score;
};

/// In shares of the picture's width and height.
struct Keypoint {
  double x;
  double y;
  double score;
};

struct Detection {
  ScoredClass what;
  /// Top, left, bottom and right, as shares of the picture's height and width.
  std::array<double, 4> box;
  std::vector<Keypoint> keypoints{};
};

struct Mask {
  int height;
  int width;
  /// Row by row. Class 0 is the background.
  std::vector<std::uint32_t> classes{};
  /// The classes that occur, largest first. A score is a share of the pixels.
  std::vector<ScoredClass> shares{};
};

/// Empty without labels.
std::string label_of(const std::optional<Labels>& labels, std::size_t index);

/// Which outputs hold the boxes, the classes, the scores and their count.
using DetectorOutputs = std::array<std::size_t, 4>;

/// Each of these gives nothing for outputs of another kind, or that the labels do not fit.
std::optional<std::vector<ScoredClass>> find_classes(const TensorRef& output, std::size_t most,
                                                     const std::optional<Labels>& labels);
/// By their shapes and values, if those four are all the outputs.
std::optional<DetectorOutputs> find_detector_outputs(std::span<const TensorRef> outputs);
std::optional<std::vector<Detection>> find_detections(std::span<const TensorRef> outputs,
                                                      const DetectorOutputs& places,
                                                      double threshold,
                                                      const std::optional<Labels>& labels);
/// The output is a grid over the picture. For each pixel it has a class, a score for each class, or
/// one for the foreground.
std::optional<Mask> find_mask(const TensorRef& output, const PictureLayout& picture,
                              double threshold, const std::optional<Labels>& labels);

}  // namespace neurun::cli
