// Expressions that turn one index into another.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/lowering/source.h"
#include "ops/support/window.h"
#include "tensor/shape.h"

namespace neurun::core::gpu {

/// A walk through a tensor, like a NumPy view. The first axis is the slowest.
class Strides {
 public:
  Strides() = default;
  /// Through `shape` as it broadcasts to `whole`. Each of its elements stands for `unit` of them.
  static Strides broadcasting(const OpenShape& shape, const OpenShape& whole, Size unit = 1);

  /// Adds a faster axis.
  Strides& then(Size extent, Size stride);
  Strides& from(Size start);

  /// Where the walk is after `steps` steps.
  [[nodiscard]] std::string at(std::string_view steps) const;
  [[nodiscard]] Size count() const;
  /// Runs of any power of two that divides this are consecutive and aligned.
  [[nodiscard]] Index run() const;
  [[nodiscard]] bool is_consecutive() const { return !axes_.empty() && axes_.back().stride == 1; }
  /// It stays on each element for a multiple of so many steps.
  [[nodiscard]] Index repeats() const;

 private:
  struct Axis {
    Size extent;
    Size stride;
  };

  std::vector<Axis> axes_;
  Size start_ = 0;
};

/// Along one axis, of the element with that index in a dense tensor.
std::string coordinate_of(std::string_view index, const OpenShape& shape, int axis);

struct Window {
  ops::Sweep y;
  ops::Sweep x;
  /// Whether the input's or the output's extent is open.
  bool is_open_in_y = false;
  bool is_open_in_x = false;

  /// From the shapes of two images.
  void open_like(const OpenShape& input, const OpenShape& output);

  [[nodiscard]] Index taps() const { return y.taps * x.taps; }
  /// Whether each output reads just the pixel in its own place.
  [[nodiscard]] bool is_pointwise() const;
  /// Whether its coordinates suit 32 bits, and its taps a loop.
  [[nodiscard]] bool is_moderate() const;

  /// The macros that library/window.cl wants, with a prefix.
  void define(Source& source, std::string_view prefix = {}) const;
};

/// How many inputs lie between the first and the last that so many outputs read.
inline Index reach_of(const ops::Sweep& sweep, Index outputs) {
  return (outputs - 1) * sweep.stride + (sweep.taps - 1) * sweep.dilation + 1;
}

}  // namespace neurun::core::gpu
