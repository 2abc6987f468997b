#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/function_ref.h"

namespace neurun::core {

/// Memory that is needed from one step to another, both included.
struct Block {
  std::size_t size;
  std::size_t first_step;
  std::size_t last_step;
};

struct ArenaLayout {
  /// One for each block, on a cache line.
  std::vector<std::size_t> offsets;
  std::size_t size = 0;
};

/// Gives blocks that are live together disjoint ranges: largest first, each in the best gap.
ArenaLayout plan_arena(std::span<const Block> blocks);

/// The same for steps that may run in other orders, where `may_meet` tells of two indexes whether
/// those blocks can be live together. It is asked about every pair.
ArenaLayout plan_arena(std::span<const Block> blocks,
                       FunctionRef<bool(std::size_t, std::size_t)> may_meet);

/// The largest sum of sizes that are live at one step.
std::size_t peak_live_bytes(std::span<const Block> blocks);

}  // namespace neurun::core
