#include "graph/dead_code.h"

#include <algorithm>

namespace neurun::core {

void remove_dead_code(Graph& graph) {
  const auto is_needed = [&](ValueId id) {
    return graph.is_output(id) || !graph.users(id).empty();
  };
  for (NodeId id = graph.node_limit(); id-- > 0;) {
    const Node& node = graph.node(id);
    if (graph.is_live(id) && !node.op.is_stateful() &&
        std::none_of(node.outputs.begin(), node.outputs.end(), is_needed)) {
      graph.remove_node(id);
    }
  }
  if (const std::vector<NodeId> ids = graph.node_ids(); ids.size() < graph.node_limit()) {
    graph.reorder_nodes(ids);
  }
}

}  // namespace neurun::core
