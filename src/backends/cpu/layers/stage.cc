#include "backends/cpu/layers/stage.h"

#include "base/error.h"

#include <algorithm>

namespace neurun::core::cpu {

std::string Stage::name() const {
  if (!traits_.has_window) return std::string(traits_.kind);
  return fmt::format("{} {}x{}", traits_.kind, layer_.y.taps, layer_.x.taps);
}

Range Stage::channels_of(Range units) const {
  const std::span<const Index> starts = traits_.units;
  return {starts[units.begin],
          units.end < std::ssize(starts) ? starts[units.end] : layer_.out.channels};
}

Range Stage::input_rows(Range rows) const {
  const Range reach = reach_of(layer_.y, rows);
  const Index height = layer_.in.height;
  return {std::clamp<Index>(reach.begin, 0, height), std::clamp<Index>(reach.end, 0, height)};
}

Index Stage::most_input_rows(Index rows) const {
  return std::min(reach_of(layer_.y, {0, rows}).size(), layer_.in.height);
}

}  // namespace neurun::core::cpu
