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

  /// The backend that is named for the node's index, or else for its kind. Null if there is none.
  [[nodiscard]] const Backend* asked_for(const Node& node, bool is_main_graph) const;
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

/// By node.
using Choices = std::vector<Choice>;

/// Backends that refuse every node, and why.
using Exclusions = std::map<const Backend*, std::string>;

/// Throws kUnsupported, naming every node that the rules leave without a backend.
Choices place(const Graph& graph, const PlacementRules& rules, bool is_main_graph,
              const Exclusions& excluded = {});

/// Whether place() would still give these, now that the graph has other extents.
bool still_hold(const Choices& choices, const Graph& graph, const PlacementRules& rules,
                bool is_main_graph);

/// Whether the backend that is asked first refuses the node, or one that may win it by measuring.
bool is_refused_at_first(const Graph& graph, NodeId id, const PlacementRules& rules,
                         bool is_main_graph);

struct PlacedGroup {
  Group group;
  /// Of its first node.
  const Choice* choice;
};

/// Lets the backends fuse their nodes. The groups are in running order, and point into `choices`.
std::vector<PlacedGroup> form_groups(const Graph& graph, const Choices& choices,
                                     Preparations& preparations);

}  // namespace neurun::core
