#include <algorithm>

#include "ops/control/control_flow.h"
#include "passes/passes.h"

namespace neurun::core {
namespace {

/// Whether each result is computed by a node, and is listed once.
bool makes_its_results(const Graph& body) {
  std::vector<ValueId> results = body.outputs();
  std::ranges::sort(results);
  return std::ranges::adjacent_find(results) == results.end() &&
         std::ranges::none_of(results, [&](ValueId id) { return body.producer(id) == kNoNode; });
}

bool are_encoded_alike(const Graph& caller, std::span<const ValueId> outer, const Graph& body,
                       std::span<const ValueId> inner) {
  return std::ranges::equal(outer, inner, [&](ValueId a, ValueId b) {
    return caller.type(a).same_encoding(body.type(b));
  });
}

class CallInliner {
 public:
  explicit CallInliner(Model& model) : graphs_(model.graphs), is_done_(graphs_.size()) {
    // Calls within calls could multiply a small file's nodes without end.
    for (const Graph& graph : graphs_) room_ += 16 * size_of(graph);
  }

  void inline_into(std::uint32_t index) {
    if (is_done_[index]) return;
    is_done_[index] = true;
    Graph& graph = graphs_[index];
    const NodeId old_nodes = graph.node_limit();
    std::vector<NodeId> order;
    for (const NodeId id : graph.node_ids()) {
      const auto* call = graph.node(id).op.as<ops::Call>();
      if (call != nullptr && call->may_inline) inline_into(call->graph);
      if (call == nullptr || !call->may_inline ||
          !admits(graph, graph.node(id), graphs_[call->graph])) {
        order.push_back(id);
        continue;
      }
      const Node caller = graph.node(id);
      graph.remove_node(id);
      copy_body(graphs_[call->graph], caller, graph, order);
    }
    if (graph.node_limit() != old_nodes) graph.reorder_nodes(order);
  }

 private:
  static std::size_t size_of(const Graph& graph) {
    std::size_t size = graph.value_count();
    for (const NodeId id : graph.node_ids()) size += 1 + graph.node(id).inputs.size();
    return size;
  }

  /// If so, the body has taken its room.
  bool admits(const Graph& graph, const Node& caller, const Graph& body) {
    if (body.value_count() > room_ || body.outputs().empty() || !makes_its_results(body) ||
        !are_encoded_alike(graph, caller.inputs, body, body.inputs()) ||
        !are_encoded_alike(graph, caller.outputs, body, body.outputs())) {
      return false;
    }
    const std::size_t size = size_of(body);
    const bool fits = size <= room_;
    room_ -= std::min(size, room_);
    return fits;
  }

  static void copy_body(const Graph& body, const Node& caller, Graph& graph,
                        std::vector<NodeId>& order) {
    std::vector<ValueId> copies(body.value_count(), kOmitted);
    for (std::size_t i = 0; i < caller.inputs.size(); ++i)
      copies[body.inputs()[i]] = caller.inputs[i];
    for (std::size_t i = 0; i < caller.outputs.size(); ++i) {
      copies[body.outputs()[i]] = caller.outputs[i];
    }
    const auto copy_all = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) {
        if (id == kOmitted) continue;
        if (copies[id] == kOmitted) copies[id] = graph.add_value(body.value(id));
        id = copies[id];
      }
    };
    for (const NodeId id : body.node_ids()) {
      Node node = body.node(id);
      node.origin = caller.origin;
      copy_all(node.inputs);
      copy_all(node.outputs);
      order.push_back(graph.add_node(std::move(node)));
    }
  }

  std::vector<Graph>& graphs_;
  std::vector<bool> is_done_;
  std::size_t room_ = std::size_t{1} << 16U;
};

}  // namespace

void inline_calls(Model& model) {
  CallInliner inliner(model);
  for (std::uint32_t index = 0; index < model.graphs.size(); ++index) inliner.inline_into(index);
}

}  // namespace neurun::core
