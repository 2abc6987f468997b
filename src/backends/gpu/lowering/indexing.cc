#include "backends/gpu/lowering/indexing.h"

#include <algorithm>
#include <numeric>

namespace neurun::core::gpu {

Strides Strides::broadcasting(const Shape& shape, const Shape& whole, Index unit) {
  Strides strides;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int own = axis - (whole.rank() - shape.rank());
    strides.then(whole[axis], own >= 0 && shape[own] > 1 ? stride_of(shape, own) * unit : 0);
  }
  return strides;
}

Strides& Strides::then(Index extent, Index stride) {
  if (extent == 1) return *this;
  if (!axes_.empty() && axes_.back().stride == extent * stride) {
    axes_.back() = {axes_.back().extent * extent, stride};
  } else {
    axes_.push_back({extent, stride});
  }
  return *this;
}

Strides& Strides::from(Index start) {
  start_ += start;
  return *this;
}

std::string Strides::at(std::string_view steps) const {
  std::string sum = fmt::format("({}u", start_);
  Index inner = count();
  for (const Axis& axis : axes_) {
    inner /= axis.extent;
    if (axis.stride == 0) continue;
    const std::string wrap = &axis == axes_.data() ? "" : fmt::format(" % {}u", axis.extent);
    // A negative stride wraps round, and so does the sum.
    sum += fmt::format(" + ({}) / {}u{} * {}u", steps, inner, wrap,
                       static_cast<std::uint32_t>(axis.stride));
  }
  return sum + ")";
}

Index Strides::count() const {
  Index product = 1;
  for (const Axis& axis : axes_) product *= axis.extent;
  return product;
}

Index Strides::run() const {
  if (axes_.empty() || axes_.back().stride != 1) return 1;
  Index common = std::gcd(start_, axes_.back().extent);
  for (std::size_t i = 0; i + 1 < axes_.size(); ++i) common = std::gcd(common, axes_[i].stride);
  return common;
}

Index Strides::repeats() const {
  return !axes_.empty() && axes_.back().stride == 0 ? axes_.back().extent : 1;
}

std::string coordinate_of(std::string_view index, const Shape& shape, int axis) {
  return fmt::format("({} / {}u % {}u)", index, stride_of(shape, axis), shape[axis]);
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
  for (const auto& [axis, sweep] : {std::pair{'Y', y}, {'X', x}}) {
    const bool overhangs = sweep.before > 0 || reach_of(sweep, sweep.output) > sweep.input;
    for (const auto& [name, value] : {std::pair{"INPUT", sweep.input},
                                      {"OUTPUT", sweep.output},
                                      {"TAPS", sweep.taps},
                                      {"STRIDE", sweep.stride},
                                      {"DILATION", sweep.dilation},
                                      {"BEFORE", sweep.before},
                                      {"OVERHANGS", overhangs ? 1 : 0}}) {
      source.define(fmt::format("{}{}_{}", prefix, name, axis), value);
    }
  }
}

}  // namespace neurun::core::gpu
