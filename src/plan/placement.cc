#include "plan/placement.h"

#include <algorithm>

#include "base/error.h"
#include "device/device.h"

namespace neurun::core {
namespace {

Choice choose_backend(const Graph& graph, NodeId id, const PlacementRules& rules,
                      bool is_main_graph, const Exclusions& excluded) {
  Choice choice;
  std::vector<const Backend*> refusers;
  const auto offer = [&](const Backend& backend, std::string_view reason) {
    if (choice.backend != nullptr || (rules.strict && !refusers.empty()) ||
        std::ranges::count(refusers, &backend) != 0) {
      return;
    }
    const auto exclusion = excluded.find(&backend);
    if (const std::optional<std::string> refusal =
            exclusion != excluded.end() ? exclusion->second : backend.refusal(graph, id)) {
      choice.refusals +=
          fmt::format("{}{}: {}", refusers.empty() ? "" : "; ", backend.name(), *refusal);
      refusers.push_back(&backend);
    } else {
      choice.backend = &backend;
      choice.reason =
          refusers.empty() ? std::string(reason) : fmt::format("fallback ({})", choice.refusals);
    }
  };
  const Node& node = graph.node(id);
  if (const auto rule = rules.by_index.find(node.origin);
      is_main_graph && rule != rules.by_index.end()) {
    offer(*rule->second, "asked for by index");
  }
  if (const auto rule = rules.by_kind.find(node.op.name()); rule != rules.by_kind.end()) {
    offer(*rule->second, "asked for by kind");
  }
  choice.is_pinned = choice.backend != nullptr;
  for (const auto& backend : rules.order) offer(*backend, "first choice");
  return choice;
}

bool has_no_effect(const Graph& graph, const Node& node) {
  return !node.op.is_stateful() && std::ranges::all_of(node.outputs, [&](ValueId id) {
    return graph.type(id).shape.elements() == 0;
  });
}

}  // namespace

const Backend* PlacementRules::asked_for(const Node& node, bool is_main_graph) const {
  if (const auto rule = by_index.find(node.origin); is_main_graph && rule != by_index.end()) {
    return rule->second.get();
  }
  const auto rule = by_kind.find(node.op.name());
  return rule != by_kind.end() ? rule->second.get() : nullptr;
}

Choices place(const Graph& graph, const PlacementRules& rules, bool is_main_graph,
              const Exclusions& excluded) {
  Choices choices(graph.node_limit());
  std::string unsupported;
  for (const NodeId id : graph.node_ids()) {
    if (has_no_effect(graph, graph.node(id))) continue;
    choices[id] = choose_backend(graph, id, rules, is_main_graph, excluded);
    if (choices[id].backend == nullptr) {
      unsupported +=
          fmt::format("\n  {}: {}", describe(graph, graph.node(id)), choices[id].refusals);
    }
  }
  if (!unsupported.empty()) {
    fail(ErrorCode::kUnsupported, "{}:{}",
         rules.strict ? "strict placement allows no fallback for" : "no backend can run",
         unsupported);
  }
  return choices;
}

bool still_hold(const Choices& choices, const Graph& graph, const PlacementRules& rules,
                bool is_main_graph) {
  for (NodeId id = 0; id < choices.size(); ++id) {
    const Choice& choice = choices[id];
    if (choice.backend == nullptr) continue;
    const bool holds =
        choice.refusals.empty()
            ? choice.backend->still_takes(graph, id)
            : choose_backend(graph, id, rules, is_main_graph, {}).reason == choice.reason;
    if (!holds) return false;
  }
  return true;
}

bool is_refused_at_first(const Graph& graph, NodeId id, const PlacementRules& rules,
                         bool is_main_graph) {
  const auto refuses = [&](const auto& backend) { return backend->refusal(graph, id).has_value(); };
  if (const Backend* named = rules.asked_for(graph.node(id), is_main_graph)) return refuses(named);
  return refuses(rules.order.front()) ||
         (rules.contest && std::ranges::any_of(rules.contest->devices, refuses));
}

std::vector<PlacedGroup> form_groups(const Graph& graph, const Choices& choices,
                                     Preparations& preparations) {
  std::vector<PlacedGroup> groups;
  groups.reserve(choices.size());
  std::vector<bool> is_taken(choices.size());
  for (NodeId id = 0; id < choices.size(); ++id) {
    const Backend* backend = choices[id].backend;
    if (backend == nullptr || is_taken[id]) continue;
    const auto is_free = [&](NodeId other) {
      return !is_taken[other] && choices[other].backend == backend;
    };
    groups.push_back({backend->group(graph, id, is_free, preparations), &choices[id]});
    for (const NodeId member : groups.back().group.nodes) is_taken[member] = true;
  }
  const auto runs_at = [](const PlacedGroup& placed) { return placed.group.nodes.back(); };
  if (!std::ranges::is_sorted(groups, {}, runs_at)) std::ranges::sort(groups, {}, runs_at);
  return groups;
}

}  // namespace neurun::core
