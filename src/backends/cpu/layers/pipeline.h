#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

/// A stage, and the elementwise work that is done on its rows while they are in the cache.
struct Link {
  std::unique_ptr<Stage> stage;
  ElementwiseChain epilogue{};
};

inline constexpr std::size_t kMostLinks = 16;

/// Runs stages depth first, a few rows at a time, so that the images between them exist only as
/// windows in each thread's cache, and threads meet only at the end. The first reads port 0.
std::unique_ptr<const Kernel> make_pipeline(const Lowering& lowering, std::vector<Link> links);

}  // namespace neurun::core::cpu
