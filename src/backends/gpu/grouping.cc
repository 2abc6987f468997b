#include "backends/gpu/grouping.h"

#include <algorithm>
#include <set>

#include "backends/gpu/lowering/attention.h"
#include "backends/gpu/lowering/blocks.h"
#include "backends/gpu/lowering/formulas.h"
#include "backends/gpu/lowering/layers.h"
#include "backends/gpu/lowering/updates.h"
#include "ops/math/binary.h"
#include "ops/nn/attention.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/rope.h"
#include "ops/nn/token_cache.h"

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

/// `first` and the most nodes after it whose values, but for the last, no other node reads. Those
/// must include `twin`, if there is one, or else the result is empty.
std::vector<NodeId> with_epilogue(const Graph& graph, NodeId first,
                                  FunctionRef<bool(NodeId)> is_free, NodeId twin = kNoNode) {
  const Index elements = graph.type(graph.node(first).outputs[0]).shape.elements();
  std::vector<NodeId> nodes{first};
  std::set<NodeId> readers;
  if (twin != kNoNode) readers.insert(twin);
  std::size_t closed = twin == kNoNode ? 1 : 0;
  while (nodes.size() <= kMostNodesInEpilogue) {
    const ValueId last = graph.node(nodes.back()).outputs[0];
    readers.insert(graph.users(last).begin(), graph.users(last).end());
    if (graph.is_output(last) || readers.empty()) break;
    const NodeId next = readers.extract(readers.begin()).value();
    if (!is_free(next) || (next != twin && !can_follow(graph, graph.node(next), elements))) break;
    nodes.push_back(next);
    if (readers.empty()) closed = nodes.size();
  }
  nodes.resize(closed);
  return nodes;
}

/// The rest of the group of a norm that only block products read. Empty if there is none.
std::vector<NodeId> products_after_norm(const Graph& graph, const Node& norm,
                                        FunctionRef<bool(NodeId)> is_free) {
  const std::vector<NodeId>& users = graph.users(norm.outputs[0]);
  if (users.empty() || users.size() > 2 || graph.is_output(norm.outputs[0])) return {};
  const auto [first, last] = std::ranges::minmax(users);
  if (!is_free(first) || !can_normalize_first(graph, norm, graph.node(first))) return {};
  if (users.size() == 1) return with_epilogue(graph, first, is_free);
  if (!are_twin_products(graph, graph.node(first), graph.node(last))) return {};
  return with_epilogue(graph, first, is_free, last);
}

/// The same for the product of the scales that a layer gives its sums. As a half, that could
/// vanish.
std::vector<NodeId> layer_after_scales(const Graph& graph, const Node& scales,
                                       FunctionRef<bool(NodeId)> is_free) {
  const NodeId user = graph.sole_user(scales.outputs[0]);
  if (!scales.op.is<ops::Binary>() || user == kNoNode || !is_free(user) ||
      !is_weighted(graph.node(user).op) ||
      input_or_omitted(graph.node(user), ops::kScalesInput) != scales.outputs[0]) {
    return {};
  }
  return with_epilogue(graph, user, is_free);
}

/// The whole group of an attention whose prologue starts at `first`. Empty if there is none.
std::vector<NodeId> attention_from(const Graph& graph, NodeId first,
                                   FunctionRef<bool(NodeId)> is_free) {
  NodeId id = first;
  while (graph.node(id).op.is<ops::Rope>() || graph.node(id).op.is<ops::WriteTokens>() ||
         graph.node(id).op.keeps_bytes()) {
    const std::vector<NodeId>& users = graph.users(graph.node(id).outputs[0]);
    if (users.size() != 1) return {};
    id = users.front();
  }
  if (!graph.node(id).op.is<ops::Attention>() || !is_free(id)) return {};
  std::vector<NodeId> nodes = attention_prologue(graph, graph.node(id), is_free);
  if (nodes.empty() || nodes.front() != first) return {};
  std::ranges::copy(with_epilogue(graph, id, is_free), std::back_inserter(nodes));
  return nodes;
}

}  // namespace

std::vector<NodeId> fuse_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free) {
  const Node& head = graph.node(first);
  if (head.outputs.size() != 1) return {first};
  if (is_elementwise(head.op) && !formula_of(graph, head)->fault.empty()) return {first};
  std::vector<NodeId> nodes = attention_from(graph, first, is_free);
  if (!nodes.empty()) return nodes;
  if (is_update(head.op)) return {first};
  nodes = is_elementwise(head.op) ? layer_after_scales(graph, head, is_free)
                                  : products_after_norm(graph, head, is_free);
  if (!nodes.empty()) {
    nodes.insert(nodes.begin(), first);
    return nodes;
  }
  nodes = with_epilogue(graph, first, is_free);
  const NodeId next = graph.sole_user(graph.node(nodes.back()).outputs[0]);
  if (next != kNoNode && is_free(next) && can_form_block(graph, head, graph.node(next))) {
    std::ranges::copy(with_epilogue(graph, next, is_free), std::back_inserter(nodes));
  }
  return nodes;
}

std::size_t prologue_length(const Graph& graph, std::span<const NodeId> nodes) {
  const auto decides = std::ranges::find_if(nodes, [&](NodeId id) {
    const Op& op = graph.node(id).op;
    return is_layer(op) || op.is<ops::BlockMatMul>() || op.is<ops::Attention>();
  });
  return decides != nodes.end() ? static_cast<std::size_t>(decides - nodes.begin()) : 0;
}

}  // namespace neurun::core::gpu
