#include "plan/placement.h"

#include <algorithm>

#include "base/error.h"

namespace neurun::core {
namespace {

struct Choice {
  const Backend* backend = nullptr;
  std::string refusals;
};

Choice choose_backend(const Graph& graph, NodeId id, const PlacementRules& rules,
                      bool is_main_graph) {
  Choice choice;
  const auto offer = [&](const Backend& backend) {
    if (choice.backend != nullptr) return;
    if (const std::optional<std::string> reason = backend.refusal(graph, id)) {
      choice.refusals +=
          fmt::format("{}{}: {}", choice.refusals.empty() ? "" : "; ", backend.name(), *reason);
    } else {
      choice.backend = &backend;
    }
  };
  const Node& node = graph.node(id);
  if (const auto rule = rules.by_index.find(node.origin);
      is_main_graph && rule != rules.by_index.end()) {
    offer(*rule->second);
  }
  if (const auto rule = rules.by_kind.find(node.op.name()); rule != rules.by_kind.end()) {
    offer(*rule->second);
  }
  for (const auto& backend : rules.order) offer(*backend);
  return choice;
}

bool has_no_effect(const Graph& graph, const Node& node) {
  return !node.op.is_stateful() &&
         std::all_of(node.outputs.begin(), node.outputs.end(),
                     [&](ValueId id) { return graph.type(id).shape.elements() == 0; });
}

}  // namespace

std::vector<PlacedGroup> place_and_group(const Graph& graph, const PlacementRules& rules,
                                         bool is_main_graph) {
  std::vector<Choice> choices(graph.node_limit());
  std::string unsupported;
  for (const NodeId id : graph.node_ids()) {
    if (has_no_effect(graph, graph.node(id))) continue;
    choices[id] = choose_backend(graph, id, rules, is_main_graph);
    if (choices[id].backend == nullptr) {
      unsupported +=
          fmt::format("\n  {}: {}", describe(graph, graph.node(id)), choices[id].refusals);
    }
  }
  if (!unsupported.empty()) fail(ErrorCode::kUnsupported, "no backend can run:{}", unsupported);

  std::vector<PlacedGroup> groups;
  for (const NodeId id : graph.node_ids()) {
    const Backend* backend = choices[id].backend;
    if (backend == nullptr) continue;
    Group group =
        backend->group(graph, id, [&](NodeId other) { return choices[other].backend == backend; });
    for (const NodeId member : group.nodes) choices[member].backend = nullptr;
    groups.push_back({std::move(group), backend, std::move(choices[id].refusals)});
  }
  std::sort(groups.begin(), groups.end(), [](const PlacedGroup& a, const PlacedGroup& b) {
    return a.group.nodes.back() < b.group.nodes.back();
  });
  return groups;
}

}  // namespace neurun::core
