#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/backend.h"
#include "weights/disk_cache.h"

namespace neurun::core {

class DeviceBackend;

/// The devices that may take nodes from the host, where measurements show that it pays.
struct Contest {
  std::vector<std::shared_ptr<const DeviceBackend>> devices{};
  /// For each other device, why it takes no part.
  std::vector<std::string> left_out{};
  DiskCache cache{};
  /// The settings that times depend on and that the planner does not see.
  std::string machine{};
};

/// Which backends a node is offered to. It goes to the first that does not refuse it: the one for
/// its index, the one for its kind, then each of `order`.
struct PlacementRules {
  using BackendPtr = std::shared_ptr<const Backend>;

  std::vector<BackendPtr> order;
  /// By Op::name().
  std::map<std::string, BackendPtr, std::less<>> by_kind{};
  /// By Node::origin, in the main graph.
  std::map<std::uint32_t, BackendPtr> by_index{};
  /// Makes any refusal an error.
  bool strict = false;
  /// With it, `order` holds the host's backends, and ends in the fallback.
  std::optional<Contest> contest{};
};

/// Where a node runs, and why.
struct Choice {
  /// Null for a node with nothing to write.
  const Backend* backend = nullptr;
  std::string reason{};
  /// Why the backends that were asked before this one refused.
  std::string refusals{};
  /// Whether a rule for the node's index or kind decided.
  bool is_pinned = false;
};

/// Backends that refuse every node, and why.
using Exclusions = std::map<const Backend*, std::string>;

/// By node. Throws kUnsupported, naming every node that the rules leave without a backend.
std::vector<Choice> place(const Graph& graph, const PlacementRules& rules, bool is_main_graph,
                          const Exclusions& excluded = {});

struct PlacedGroup {
  Group group;
  /// Of its first node.
  Choice choice;
};

/// Lets the backends fuse their nodes. The groups are in running order.
std::vector<PlacedGroup> form_groups(const Graph& graph, std::vector<Choice> choices);

}  // namespace neurun::core
