// Parts of a tensor, as they are stored.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// The indexes that a slice takes along one axis of its input.
struct AxisRun {
  std::int64_t start;
  std::int64_t step;
  std::int64_t count;
};

/// (input, begin [rank], size [rank]). A size of -1 means up to the end.
struct Slice {
  static constexpr std::string_view kName = "Slice";

  /// One for each axis of the input, from operands that have passed infer().
  [[nodiscard]] static std::vector<AxisRun> runs(const Shape& input,
                                                 const std::vector<std::int64_t>& begin,
                                                 const std::vector<std::int64_t>& size);

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, begin [n], end [n], strides [n]), as Python slices: indexes may be negative and are
/// clamped. Bit i of a mask is about entry i. A shrunk axis takes the one element at `begin`. Axes
/// past the last entry are kept whole. With `end_is_offset`, an end counts from its begin.
struct StridedSlice {
  static constexpr std::string_view kName = "StridedSlice";
  std::uint32_t begin_mask = 0;
  std::uint32_t end_mask = 0;
  std::uint32_t ellipsis_mask = 0;
  std::uint32_t new_axis_mask = 0;
  std::uint32_t shrink_mask = 0;
  bool end_is_offset = false;

  /// As Slice::runs().
  [[nodiscard]] std::vector<AxisRun> runs(const Shape& input,
                                          const std::vector<std::int64_t>& begin,
                                          const std::vector<std::int64_t>& end,
                                          const std::vector<std::int64_t>& strides) const;

  void fields(auto&& f) const {
    f("begin_mask", begin_mask);
    f("end_mask", end_mask);
    f("ellipsis_mask", ellipsis_mask);
    f("new_axis_mask", new_axis_mask);
    f("shrink_mask", shrink_mask);
    f("end_is_offset", end_is_offset);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, update, begin [rank]): the input with the update written into it. `begin` is clamped so
/// that the update fits. The output may have the memory of the input.
struct DynamicUpdateSlice {
  static constexpr std::string_view kName = "DynamicUpdateSlice";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
