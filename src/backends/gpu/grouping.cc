#include "backends/gpu/grouping.h"

#include <algorithm>
#include <set>

#include "backends/gpu/lowering/formulas.h"
#include "backends/gpu/lowering/layers.h"

namespace neurun::core::gpu {
namespace {

/// Each may bring two buffers, of which OpenCL promises a kernel only a few dozen.
constexpr std::size_t kMostNodesInEpilogue = 10;

bool can_follow(const Graph& graph, const Node& node, Index elements) {
  if (!is_elementwise(node.op) || graph.type(node.outputs[0]).shape.elements() != elements) {
    return false;
  }
  const std::optional<Formula> formula = formula_of(graph, node);
  return formula && formula->fault.empty();
}

/// `first` and the most nodes after it whose values, but for the last, no other node reads.
std::vector<NodeId> with_epilogue(const Graph& graph, NodeId first,
                                  FunctionRef<bool(NodeId)> is_free) {
  const Index elements = graph.type(graph.node(first).outputs[0]).shape.elements();
  std::vector<NodeId> nodes{first};
  std::set<NodeId> readers;
  std::size_t closed = 1;
  while (nodes.size() <= kMostNodesInEpilogue) {
    const ValueId last = graph.node(nodes.back()).outputs[0];
    readers.insert(graph.users(last).begin(), graph.users(last).end());
    if (graph.is_output(last) || readers.empty()) break;
    const NodeId next = readers.extract(readers.begin()).value();
    if (!is_free(next) || !can_follow(graph, graph.node(next), elements)) break;
    nodes.push_back(next);
    if (readers.empty()) closed = nodes.size();
  }
  nodes.resize(closed);
  return nodes;
}

}  // namespace

std::vector<NodeId> fuse_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free) {
  const Node& head = graph.node(first);
  if (is_elementwise(head.op) && !formula_of(graph, head)->fault.empty()) return {first};
  std::vector<NodeId> nodes = with_epilogue(graph, first, is_free);
  const NodeId next = graph.sole_user(graph.node(nodes.back()).outputs[0]);
  if (next != kNoNode && is_free(next) && can_form_block(graph, head, graph.node(next))) {
    std::ranges::copy(with_epilogue(graph, next, is_free), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace neurun::core::gpu
