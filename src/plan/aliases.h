#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plan/placement.h"

namespace neurun::core {

/// Where a value lies: in the memory of `owner`, which may be the value itself.
struct Home {
  ValueId owner;
  std::size_t offset = 0;
};

/// A group that has work left once values share memory.
struct AliasedStep {
  const PlacedGroup* placed;
  /// As LowerRequest::ports.
  std::vector<Port> ports;
};

struct Aliases {
  /// By value. An owner is a constant, an input or an output of the graph, or lies in the arena.
  std::vector<Home> homes;
  std::vector<AliasedStep> steps;
};

/// Lets values share memory, so that reshapes, concatenations and splits copy nothing and
/// elementwise kernels run in place. Without `share`, every value keeps to itself.
Aliases find_aliases(const Graph& graph, std::span<const PlacedGroup> groups, bool share);

}  // namespace neurun::core
