#include "graph/graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace neurun::core {

ValueId Graph::add_value(Value value) {
  values_.push_back(std::move(value));
  links_.emplace_back();
  return value_count() - 1;
}

ValueId Graph::add_integers(std::span<const std::int64_t> integers) {
  return add_constant({DType::kInt64, {std::ssize(integers)}}, integers);
}

void Graph::check_id(ValueId id) const {
  require(id < value_count(), "tensor {} does not exist; there are {}", id, value_count());
}

void Graph::check_edges(const Node& node) const {
  for (const ValueId id : node.inputs) {
    if (id != kOmitted) check_id(id);
  }
  for (const ValueId id : node.outputs) {
    check_id(id);
    if (producer(id) != kNoNode || values_[id].constant) {
      fail(ErrorCode::kInvalidModel, "{} is defined twice", describe(*this, id));
    }
  }
  if (node.outputs.size() > 1) {
    std::vector<ValueId> sorted = node.outputs;
    std::sort(sorted.begin(), sorted.end());
    if (const auto twin = std::adjacent_find(sorted.begin(), sorted.end()); twin != sorted.end()) {
      fail(ErrorCode::kInvalidModel, "{} is defined twice", describe(*this, *twin));
    }
  }
}

void Graph::link(NodeId id) {
  live_[id] = true;
  for (const ValueId input : nodes_[id].inputs) {
    if (input != kOmitted) links_[input].users.push_back(id);
  }
  for (const ValueId output : nodes_[id].outputs) links_[output].producer = id;
}

NodeId Graph::add_node(Node node) {
  check_edges(node);
  nodes_.push_back(std::move(node));
  live_.push_back(false);
  link(node_limit() - 1);
  return node_limit() - 1;
}

void Graph::replace_node(NodeId id, Node node) {
  // Finding a node among the users of a much-used value is slow, so the same inputs stay linked.
  std::vector<ValueId> kept;
  if (live_[id] && nodes_[id].inputs == node.inputs) {
    kept = std::exchange(nodes_[id].inputs, {});
    node.inputs.clear();
  }
  if (live_[id]) remove_node(id);
  check_edges(node);
  nodes_[id] = std::move(node);
  link(id);
  if (!kept.empty()) nodes_[id].inputs = std::move(kept);
}

void Graph::remove_node(NodeId id) {
  live_[id] = false;
  for (const ValueId input : nodes_[id].inputs) {
    if (input == kOmitted) continue;
    // From the back, so that removing nodes last to first is linear even for a much-used value.
    std::vector<NodeId>& users = links_[input].users;
    *std::find(users.rbegin(), users.rend(), id) = users.back();
    users.pop_back();
  }
  for (const ValueId output : nodes_[id].outputs) links_[output].producer = kNoNode;
}

void Graph::replace_uses(ValueId from, ValueId to) {
  for (const NodeId user : std::exchange(links_[from].users, {})) {
    std::vector<ValueId>& inputs = nodes_[user].inputs;
    *std::find(inputs.begin(), inputs.end(), from) = to;
    links_[to].users.push_back(user);
  }
}

void Graph::reorder_nodes(std::span<const NodeId> order) {
  std::vector<Node> reordered;
  reordered.reserve(order.size());
  for (const NodeId id : order) reordered.push_back(std::move(nodes_[id]));
  nodes_ = std::move(reordered);
  live_.assign(nodes_.size(), false);
  for (Links& links : links_) {
    links.producer = kNoNode;
    links.users.clear();
  }
  for (NodeId id = 0; id < node_limit(); ++id) link(id);
}

void Graph::set_inputs(std::vector<ValueId> inputs) {
  for (const ValueId id : inputs) check_id(id);
  for (const ValueId id : inputs_) links_[id].is_input = false;
  inputs_ = std::move(inputs);
  for (const ValueId id : inputs_) links_[id].is_input = true;
}

void Graph::set_outputs(std::vector<ValueId> outputs) {
  for (const ValueId id : outputs) check_id(id);
  for (const ValueId id : outputs_) links_[id].is_output = false;
  outputs_ = std::move(outputs);
  for (const ValueId id : outputs_) links_[id].is_output = true;
}

NodeId Graph::sole_user(ValueId id) const {
  return users(id).size() == 1 && !is_output(id) ? users(id).front() : kNoNode;
}

void Graph::prefetch() const {
  for (const Node& node : nodes_) {
    __builtin_prefetch(node.inputs.data());
    __builtin_prefetch(node.outputs.data());
    node.op.prefetch();
  }
  for (const Links& links : links_) __builtin_prefetch(links.users.data());
  for (const Value& value : values_) {
    __builtin_prefetch(&value.type.shape);
    __builtin_prefetch(&value.type.quant);
    __builtin_prefetch(&value.constant);
    __builtin_prefetch(&value.follows_shapes);
  }
}

std::vector<NodeId> Graph::node_ids() const {
  std::vector<NodeId> ids;
  for (NodeId id = 0; id < node_limit(); ++id) {
    if (live_[id]) ids.push_back(id);
  }
  return ids;
}

std::string describe(const Graph& graph, const Node& node) {
  const bool named = !node.outputs.empty() && !graph.value(node.outputs[0]).name.empty();
  return fmt::format("operation {} ({}{})", node.origin, node.op.name(),
                     named ? ", " + quote(graph.value(node.outputs[0]).name) : "");
}

std::string describe(const Graph& graph, ValueId id) {
  const std::string& name = graph.value(id).name;
  return fmt::format("tensor {}{}", id, name.empty() ? "" : " (" + quote(name) + ")");
}

}  // namespace neurun::core
