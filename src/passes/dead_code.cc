#include <algorithm>

#include "passes/passes.h"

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
  graph.reorder_nodes(graph.node_ids());
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (!is_needed(id)) graph.value(id).constant.reset();
  }
}

}  // namespace neurun::core
