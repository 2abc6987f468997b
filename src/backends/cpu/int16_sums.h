#pragma once

#include <algorithm>
#include <cstdint>

#include "tensor/requantize.h"

namespace neurun::core::cpu {

/// A layer's int16 result, by the rule of int16_layer_factor().
inline std::int16_t round_to_int16(std::int64_t sum, double factor, const Requantizer& bounds) {
  const double bounded =
      std::clamp<double>(static_cast<double>(sum) * factor + 0.5, bounds.min - bounds.zero_point,
                         bounds.max - bounds.zero_point);
  const auto whole = static_cast<std::int32_t>(bounded);
  return static_cast<std::int16_t>(whole - (whole > bounded ? 1 : 0) + bounds.zero_point);
}

}  // namespace neurun::core::cpu
