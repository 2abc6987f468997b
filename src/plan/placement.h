#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace neurun::core {

/// Which backends a node is offered to. It goes to the first that does not refuse it: the one for
/// its index, the one for its kind, then each of `order`.
struct PlacementRules {
  using BackendPtr = std::shared_ptr<const Backend>;

  std::vector<BackendPtr> order;
  /// By Op::name().
  std::map<std::string, BackendPtr, std::less<>> by_kind{};
  /// By Node::origin, in the main graph.
  std::map<std::uint32_t, BackendPtr> by_index{};
};

struct PlacedGroup {
  Group group;
  const Backend* backend;
  /// Why the backends that were asked before this one refused.
  std::string refusals;
};

/// Gives each node a backend and lets the backends fuse theirs. The groups are in running order.
/// A node with nothing to write is in none. Throws kUnsupported, naming every node that all
/// backends refuse.
std::vector<PlacedGroup> place_and_group(const Graph& graph, const PlacementRules& rules,
                                         bool is_main_graph);

}  // namespace neurun::core
