// What a model's outputs mean: classes, boxes or a mask.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/media/labels.h"
#include "neurun/tensor.h"

namespace neurun::cli {

struct ScoredClass {
  std::size_t index;
  /// Empty if it has none.
  std::string label;
  double score;
};

struct Detection {
  ScoredClass what;
  /// Top, left, bottom and right, as shares of the picture's height and width.
  std::array<double, 4> box;
};

struct Mask {
  int height;
  int width;
  /// Row by row. Class 0 is the background.
  std::vector<std::uint32_t> classes{};
  /// The classes that occur, largest first. A score is a share of the pixels.
  std::vector<ScoredClass> shares{};
};

/// Each of these gives nothing for outputs of another kind, or that the labels do not fit.
std::optional<std::vector<ScoredClass>> find_classes(const TensorRef& output, std::size_t most,
                                                     const std::optional<Labels>& labels);
/// The outputs are boxes, classes, scores and their count, in any order.
std::optional<std::vector<Detection>> find_detections(std::span<const TensorRef> outputs,
                                                      double threshold,
                                                      const std::optional<Labels>& labels);
/// For each pixel, the output has a class, a score for each class, or one for the foreground.
std::optional<Mask> find_mask(const TensorRef& output, bool planar, double threshold,
                              const std::optional<Labels>& labels);

}  // namespace neurun::cli
