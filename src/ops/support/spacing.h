// Where the outputs of a resize lie among its inputs.
#pragma once

#include <cstdint>
#include <string_view>

namespace neurun::core::ops {

/// The position of output o along an axis.
enum class Coordinates : std::uint8_t {
  kAsymmetric,       ///< o / scale.
  kCentres,          ///< (o + 0.5) / scale.
  kHalfPixel,        ///< (o + 0.5) / scale - 0.5.
  kHalfPixelOrZero,  ///< The same, but a single output lies at 0.
  kSymmetric,        ///< The same, moved so that the middles of input and output meet.
  kCorners,          ///< Evenly, from the first input to the last.
  kCrop,             ///< Evenly, from a region's start to its end. A single one is in the middle.
};
std::string_view to_string(Coordinates coordinates);

/// Which input is the nearest to a position. kByScale rounds up only if the axis shrinks.
enum class NearestRule : std::uint8_t { kHalfDown, kHalfUp, kDown, kUp, kByScale };
std::string_view to_string(NearestRule rule);

/// What a resize does to one axis. The scale need not be the ratio of the extents.
struct Stretch {
  /// A scale of 0 stands for that ratio.
  Stretch(std::int64_t from, std::int64_t to, float given = 0);
  [[nodiscard]] bool is_idle() const {
    return input == output && scale == 1 && start == 0 && end == 1;
  }

  std::int64_t input;
  std::int64_t output;
  float scale;
  /// For kCrop, where 0 is the first input and 1 the last.
  float start = 0;
  float end = 1;
};

/// In float32, because which input is the nearest depends on how that rounds.
struct Spacing {
  Coordinates coordinates = Coordinates::kHalfPixel;
  NearestRule rule = NearestRule::kHalfDown;

  /// On an idle axis, that is the index.
  [[nodiscard]] float position(const Stretch& axis, std::int64_t index) const;
  /// An input that exists.
  [[nodiscard]] std::int64_t nearest(const Stretch& axis, std::int64_t index) const;

  void fields(auto&& f) const {
    f("coordinates", coordinates);
    f("rule", rule);
  }
};

/// floor(extent * scale) in float32. Throws unless the scale is positive and finite.
std::int64_t scaled_extent(std::int64_t extent, float scale);

}  // namespace neurun::core::ops
