#include "graph/unsupported.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "ops/control/unsupported.h"

namespace neurun::core {

void mark_unsupported(Graph& graph, std::string reason) {
  graph.reorder_nodes({});
  std::set<ValueId> results;
  for (const ValueId id : graph.outputs()) {
    if (!graph.is_input(id) && !graph.value(id).constant) results.insert(id);
  }
  graph.add_node(
      {ops::Unsupported{std::move(reason)}, graph.inputs(), {results.begin(), results.end()}});
}

std::string_view why_unsupported(const Graph& graph) {
  const auto* mark = graph.node_limit() == 1 ? graph.node(0).op.as<ops::Unsupported>() : nullptr;
  return mark != nullptr ? std::string_view(mark->reason) : std::string_view();
}

void require_supported(const Graph& graph) {
  const std::string_view reason = why_unsupported(graph);
  if (!reason.empty()) fail(ErrorCode::kUnsupported, "{}", reason);
}

}  // namespace neurun::core
