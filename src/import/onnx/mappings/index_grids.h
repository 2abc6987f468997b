// For `x[..., k] = y`, PyTorch computes every coordinate of every element that is written. That
// takes dozens of nodes, and each would be worked out again for every new shape.
#pragma once

#include <optional>

#include "import/onnx/tensor.h"

namespace neurun::core::onnx {

/// Indexes that take all of each axis of a tensor but one.
struct AxisChoice {
  int axis;
  /// The indexes along that axis. They broadcast to `grid`.
  Tensor chosen;
  Extents grid;
};

/// Nothing unless these indexes of a ScatterND are sure to be such.
std::optional<AxisChoice> find_axis_choice(const Tensor& x, const Tensor& indexes);

}  // namespace neurun::core::onnx
