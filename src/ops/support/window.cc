#include "ops/support/window.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/rounding.h"
#include "tensor/shape.h"

namespace neurun::core::ops {
namespace {

/// How many inputs lie from a window's first tap to its last.
std::int64_t window_reach(const WindowAxis& axis, std::int64_t taps) {
  require(axis.stride >= 1, "the stride {} is below 1", axis.stride);
  require(axis.dilation >= 1, "the dilation {} is below 1", axis.dilation);
  require(taps >= 1, "the window size {} is below 1", taps);
  require(taps - 1 <= Shape::kMaxElements / axis.dilation,
          "a window of {} with dilation {} is too large", taps, axis.dilation);
  return (taps - 1) * axis.dilation + 1;
}

}  // namespace

std::string_view to_string(Padding padding) {
  constexpr std::array kNames{"explicit", "same", "same_lower"};
  return kNames.at(static_cast<std::size_t>(padding));
}

Sweep WindowAxis::sweep(std::int64_t input, std::int64_t taps) const {
  const std::int64_t reach = window_reach(*this, taps);
  if (padding != Padding::kExplicit) {
    const std::int64_t output = ceil_div(input, stride);
    const std::int64_t total = std::max<std::int64_t>((output - 1) * stride + reach - input, 0);
    const std::int64_t first = padding == Padding::kSame ? total / 2 : total - total / 2;
    return {input, output, taps, stride, dilation, first, total - first};
  }
  require(before >= 0 && after >= 0, "the padding {},{} is negative", before, after);
  const std::int64_t padded = input + before + after;
  require(padded + stride >= reach, "a window that spans {} does not fit an extent of {}", reach,
          padded);
  std::int64_t output = (padded + stride - reach) / stride;
  if (!rounds_up) return {input, output, taps, stride, dilation, before, after};
  output = ceil_div<std::int64_t>(padded + stride - reach, stride);
  if (output > 0 && (output - 1) * stride >= input + before) --output;
  const std::int64_t needed = (output - 1) * stride + reach - input - before;
  return {input, output, taps, stride, dilation, before, std::max<std::int64_t>(after, needed)};
}

Sweep WindowAxis::transposed_sweep(std::int64_t positions, std::int64_t taps,
                                   std::optional<std::int64_t> wanted) const {
  const std::int64_t reach = window_reach(*this, taps);
  require(positions <= Shape::kMaxElements / stride, "an extent of {} with stride {} is too large",
          positions, stride);
  const std::int64_t reached = (positions - 1) * stride + reach;
  const std::int64_t natural =
      padding != Padding::kExplicit ? positions * stride : reached - before - after;
  const std::int64_t extent = wanted.value_or(positions == 0 ? 0 : natural);
  require(extent >= 0 && extent <= Shape::kMaxElements, "the output extent {} is out of range",
          extent);
  if (padding != Padding::kExplicit) {
    Sweep undone = sweep(extent, taps);
    undone.output = positions;
    return undone;
  }
  // A negative `after` adds outputs that no tap reaches.
  require(before >= 0, "the padding {} is negative", before);
  return {extent, positions, taps, stride, dilation, before, std::max(after, 0)};
}

}  // namespace neurun::core::ops
