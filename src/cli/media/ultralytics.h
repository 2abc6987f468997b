// What Ultralytics' exporters write into a YOLO model.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cli/media/labels.h"
#include "neurun/model.h"

namespace neurun::cli {

/// The defaults are a detector's that says nothing.
struct YoloDescription {
  enum class Task : std::uint8_t { kDetect, kSegment, kPose, kClassify, kOther };

  Task task = Task::kDetect;
  std::optional<Labels> names{};
  /// The height and width that it was exported for.
  std::array<std::int64_t, 2> size{640, 640};
  /// Of a pose: how many points, and how many numbers each has.
  std::array<std::int64_t, 2> keypoints{0, 0};

  [[nodiscard]] bool has_boxes() const { return task != Task::kClassify && task != Task::kOther; }
};

/// From an ONNX file's properties, or from a file that is attached to a .tflite.
std::optional<YoloDescription> find_yolo_description(const Model& model, const Metadata& metadata);

}  // namespace neurun::cli
