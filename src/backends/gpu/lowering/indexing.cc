#include "backends/gpu/lowering/indexing.h"

#include <algorithm>
#include <numeric>

namespace neurun::core::gpu {

Strides Strides::broadcasting(const OpenShape& shape, const OpenShape& whole, Size unit) {
  Strides strides;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int own = axis - (whole.rank() - shape.rank());
    strides.then(whole[axis], own >= 0 && shape[own].value > 1 ? shape.stride(own) * unit : 0);
  }
  return strides;
}

Strides& Strides::then(Size extent, Size stride) {
  if (extent == 1) return *this;
  if (!axes_.empty() && axes_.back().stride == extent * stride) {
    axes_.back() = {axes_.back().extent * extent, stride};
  } else {
    axes_.push_back({extent, stride});
  }
  return *this;
}

Strides& Strides::from(Size start) {
  start_ = start_ + start;
  return *this;
}

std::string Strides::at(std::string_view steps) const {
  std::string sum = "(" + to_string(start_);
  Size inner = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); inner = inner * axis->extent, ++axis) {
    if (axis->stride == 0) continue;
    sum.append(" + (").append(steps) += ')';
    if (inner != 1) sum.append(" / ") += to_string(inner);
    if (&*axis != axes_.data()) sum.append(" % ") += to_string(axis->extent);
    // A negative stride wraps round, and so does the sum.
    if (axis->stride != 1) sum.append(" * ") += to_string(axis->stride);
  }
  return sum += ')';
}

Size Strides::count() const {
  Size product = 1;
  for (const Axis& axis : axes_) product = product * axis.extent;
  return product;
}

Index Strides::run() const {
  if (!is_consecutive()) return 1;
  Index common = std::gcd(start_.unit, axes_.back().extent.unit);
  for (std::size_t i = 0; i + 1 < axes_.size(); ++i)
    common = std::gcd(common, axes_[i].stride.unit);
  return common;
}

Index Strides::repeats() const {
  return !axes_.empty() && axes_.back().stride == 0 ? axes_.back().extent.unit : 1;
}

std::string coordinate_of(std::string_view index, const OpenShape& shape, int axis) {
  return fmt::format("({} / {} % {})", index, shape.stride(axis), shape[axis]);
}

void Window::open_like(const OpenShape& input, const OpenShape& output) {
  is_open_in_y = input[1].is_open || output[1].is_open;
  is_open_in_x = input[2].is_open || output[2].is_open;
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(std::array{y, x}, [](const ops::Sweep& sweep) {
    return sweep.taps == 1 && sweep.stride == 1 && sweep.before == 0 && sweep.input == sweep.output;
  });
}

bool Window::is_moderate() const {
  constexpr Index kMostTaps = 1 << 16;
  constexpr Index kFarthest = 1 << 30;
  const auto is_near = [](const ops::Sweep& sweep) {
    return sweep.taps <= kMostTaps && sweep.before >= 0 && sweep.before < kFarthest &&
           reach_of(sweep, sweep.output + 1) < kFarthest;
  };
  return is_near(y) && is_near(x) && taps() <= kMostTaps;
}

void Window::define(Source& source, std::string_view prefix) const {
  for (const auto& [axis, sweep, is_open] :
       {std::tuple{'Y', y, is_open_in_y}, {'X', x, is_open_in_x}}) {
    const bool overhangs = sweep.before > 0 || reach_of(sweep, sweep.output) > sweep.input ||
                           (is_open && sweep.taps > 1);
    std::string name(prefix);
    const auto define = [&](std::string_view part, auto value) {
      name.resize(prefix.size());
      source.define(name.append(part) += axis, value);
    };
    define("INPUT_", Size::open_if(is_open, sweep.input));
    define("OUTPUT_", Size::open_if(is_open, sweep.output));
    define("TAPS_", sweep.taps);
    define("STRIDE_", sweep.stride);
    define("DILATION_", sweep.dilation);
    // Padding may depend on what the stride leaves over.
    define("BEFORE_", Size::open_if(is_open && sweep.stride > 1, sweep.before));
    define("OVERHANGS_", Index{overhangs});
  }
}

}  // namespace neurun::core::gpu
