#include "plan/placement.h"

#include <algorithm>

#include "base/error.h"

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

std::vector<Choice> place(const Graph& graph, const PlacementRules& rules, bool is_main_graph,
                          const Exclusions& excluded) {
  std::vector<Choice> choices(graph.node_limit());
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

std::vector<PlacedGroup> form_groups(const Graph& graph, std::vector<Choice> choices) {
  std::vector<PlacedGroup> groups;
  for (const NodeId id : graph.node_ids()) {
    const Backend* backend = choices[id].backend;
    if (backend == nullptr) continue;
    Group group =
        backend->group(graph, id, [&](NodeId other) { return choices[other].backend == backend; });
    groups.push_back({std::move(group), std::move(choices[id])});
    for (const NodeId member : groups.back().group.nodes) choices[member].backend = nullptr;
  }
  const auto runs_at = [](const PlacedGroup& placed) { return placed.group.nodes.back(); };
  if (!std::ranges::is_sorted(groups, {}, runs_at)) std::ranges::sort(groups, {}, runs_at);
  return groups;
}

}  // namespace neurun::core
