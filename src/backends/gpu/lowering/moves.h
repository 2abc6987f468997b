// Copying stored elements from computed places to computed places.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

/// Its expressions are of `i`, which counts its elements.
struct Move {
  ValueId from;
  ValueId to;
  Size count;
  /// Any power of two of elements that divides this moves as one piece.
  Size run;
  std::string from_index = "i";
  std::string to_index = "i";
  /// Where this does not hold, it writes `fill`, the bits of one element of at most four bytes.
  std::string inside = "true";
  std::uint32_t fill = 0;
  /// Writes the functions that the expressions call.
  std::function<void(Source&)> prepare{};
};

/// Several moves share a launch.
std::vector<Launch> launch_moves(const Lowering& lowering, std::span<const Move> moves);

}  // namespace neurun::core::gpu
