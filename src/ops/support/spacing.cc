#include "ops/support/spacing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {

std::string_view to_string(Coordinates coordinates) {
  constexpr std::array kNames{"asymmetric", "centres", "half_pixel", "half_pixel_or_zero",
                              "symmetric",  "corners", "crop"};
  return kNames.at(static_cast<std::size_t>(coordinates));
}

std::string_view to_string(NearestRule rule) {
  constexpr std::array kNames{"half_down", "half_up", "down", "up", "by_scale"};
  return kNames.at(static_cast<std::size_t>(rule));
}

Stretch::Stretch(std::int64_t from, std::int64_t to, float given)
    : input(from), output(to), scale(given) {
  if (scale == 0) scale = from == 0 ? 1 : static_cast<float>(to) / static_cast<float>(from);
}

float Spacing::position(const Stretch& axis, std::int64_t index) const {
  const auto place = static_cast<float>(index);
  if (axis.is_idle()) return place;
  const auto last = static_cast<float>(axis.input - 1);
  const auto steps = static_cast<float>(axis.output - 1);
  const float centre = (place + 0.5F) / axis.scale;
  switch (coordinates) {
    case Coordinates::kAsymmetric:
      return place / axis.scale;
    case Coordinates::kCentres:
      return centre;
    case Coordinates::kHalfPixel:
      break;
    case Coordinates::kHalfPixelOrZero:
      return steps > 0 ? centre - 0.5F : 0;
    case Coordinates::kSymmetric: {
      const float covered = (steps + 1) / (axis.scale * (last + 1));
      return (last + 1) / 2 * (1 - covered) + centre - 0.5F;
    }
    case Coordinates::kCorners:
      return steps > 0 ? place * last / steps : 0;
    case Coordinates::kCrop:
      return steps > 0 ? axis.start * last + place * (axis.end - axis.start) * last / steps
                       : (axis.start + axis.end) / 2 * last;
  }
  return centre - 0.5F;
}

std::int64_t Spacing::nearest(const Stretch& axis, std::int64_t index) const {
  if (axis.is_idle()) return index;
  const double place = position(axis, index);
  double rounded = std::floor(place);
  if (rule == NearestRule::kHalfDown) rounded = std::ceil(place - 0.5);
  if (rule == NearestRule::kHalfUp) rounded = std::floor(place + 0.5);
  if (rule == NearestRule::kUp || (rule == NearestRule::kByScale && axis.scale < 1)) {
    rounded = std::ceil(place);
  }
  return std::clamp<std::int64_t>(to_integer(rounded), 0, axis.input - 1);
}

std::int64_t scaled_extent(std::int64_t extent, float scale) {
  require(scale > 0 && std::isfinite(scale), "the scale {} is not positive and finite", scale);
  return scale == 1 ? extent : to_integer(static_cast<float>(extent) * scale);
}

}  // namespace neurun::core::ops
