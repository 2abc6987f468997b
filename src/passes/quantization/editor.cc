#include "passes/quantization/editor.h"

#include <algorithm>

#include "graph/dead_code.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/formulas.h"
#include "ops/tensor/generate.h"
#include "passes/passes.h"

namespace neurun::core::quantization {
namespace {

bool reads_shape(const Node& node) {
  return node.op.is<ops::FromShapes>() || node.op.is<ops::ShapeOf>();
}

/// By id, but for the nodes that an earlier one needs.
std::vector<NodeId> running_order(const Graph& graph) {
  std::vector<NodeId> order;
  std::vector<bool> is_seen(graph.node_limit());
  std::vector<std::pair<NodeId, std::size_t>> path;
  const auto visit = [&](NodeId id) {
    if (id == kNoNode || is_seen[id]) return;
    is_seen[id] = true;
    path.emplace_back(id, 0);
  };
  for (const NodeId root : graph.node_ids()) {
    visit(root);
    while (!path.empty()) {
      const NodeId id = path.back().first;
      const std::size_t next = path.back().second++;
      const std::vector<ValueId>& inputs = graph.node(id).inputs;
      if (next == inputs.size()) {
        order.push_back(id);
        path.pop_back();
      } else if (inputs[next] != kOmitted) {
        visit(graph.producer(inputs[next]));
      }
    }
  }
  return order;
}

}  // namespace

bool has_operands(const Node& node) {
  const Op& op = node.op;
  const bool takes_two = op.is<ops::Binary>() || op.is<ops::BatchMatMul>() ||
                         op.is<ops::Conv2D>() || op.is<ops::DepthwiseConv2D>() ||
                         op.is<ops::FullyConnected>() || op.is<ops::TransposeConv2D>();
  const std::ptrdiff_t needed = takes_two ? 2 : 1;
  return !node.outputs.empty() &&
         std::ranges::find(node.inputs, kOmitted) - node.inputs.begin() >= needed;
}

bool relabels(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Cast>() || !has_operands(node)) return false;
  const DType dtype = graph.type(node.inputs[0]).dtype;
  return is_8_bit(dtype) && dtype == graph.type(node.outputs[0]).dtype;
}

bool Editor::apply(Rule rule, NodeId id) {
  const Node node = graph_.node(id);
  if (node.outputs.size() != 1) return false;
  origin_ = node.origin;
  const ValueId first_new = graph_.value_count();
  const ValueId result = rule(*this, node);
  if (result == kOmitted) return false;
  is_changed_ = true;
  const ValueId output = node.outputs[0];
  if (std::optional<Node> last = maker(result); last && result >= first_new) {
    graph_.remove_node(graph_.producer(result));
    last->outputs = {output};
    graph_.replace_node(id, *std::move(last));
    graph_.replace_uses(result, output);
  } else if (graph_.is_output(output)) {
    graph_.replace_node(id, {ops::Cast{}, {result}, {output}, origin_});
  } else {
    graph_.remove_node(id);
    graph_.replace_uses(output, result);
  }
  return true;
}

void Editor::redefine(NodeId id, const Op& op, const std::vector<ValueId>& sources) {
  const Node old = graph_.node(id);
  graph_.replace_node(id, {op, {sources[0]}, {old.outputs[0]}, old.origin});
  for (std::size_t i = 1; i < sources.size(); ++i) {
    graph_.add_node({op, {sources[i]}, {old.outputs[i]}, old.origin});
  }
  is_changed_ = true;
}

void Editor::finish() {
  if (!is_changed_) return;
  graph_.reorder_nodes(running_order(graph_));
  remove_dead_code(graph_);
}

std::optional<Node> Editor::maker(ValueId id) const {
  const NodeId producer = id != kOmitted ? graph_.producer(id) : kNoNode;
  if (producer == kNoNode || !has_operands(graph_.node(producer))) return std::nullopt;
  return graph_.node(producer);
}

bool Editor::is_read_once(ValueId id) const {
  int readers = 0;
  for (const NodeId user : graph_.users(id)) {
    if (!reads_shape(graph_.node(user)) && ++readers > 1) return false;
  }
  return !graph_.is_output(id);
}

ValueId Editor::steps_of(ValueId id) const {
  if (id == kOmitted || graph_.producer(id) == kNoNode) return kOmitted;
  const Node& node = graph_.node(graph_.producer(id));
  return dequantizes_bytes(graph_, node) ? node.inputs[0] : kOmitted;
}

ValueId Editor::emit(Op op, std::vector<ValueId> inputs, TensorType type) {
  const ValueId output = graph_.add_value({std::move(type)});
  fold_node(graph_, graph_.add_node({std::move(op), std::move(inputs), {output}, origin_}),
            budget_);
  return output;
}

std::vector<ValueId> Editor::emit_twin(const Node& old, Op op, std::vector<ValueId> inputs,
                                       const TensorType& like) {
  std::vector<ValueId> outputs;
  for (const ValueId id : old.outputs) {
    outputs.push_back(
        graph_.add_value({like.with_shape(graph_.type(id).shape), graph_.value(id).name}));
    pass_on_shape_readers(id, outputs.back());
  }
  fold_node(graph_, graph_.add_node({std::move(op), std::move(inputs), outputs, old.origin}),
            budget_);
  return outputs;
}

void Editor::pass_on_shape_readers(ValueId from, ValueId to) {
  const std::vector<NodeId> users = graph_.users(from);
  for (const NodeId user : users) {
    if (!reads_shape(graph_.node(user))) continue;
    Node reader = graph_.node(user);
    std::ranges::replace(reader.inputs, from, to);
    graph_.replace_node(user, std::move(reader));
    is_changed_ = true;
  }
}

}  // namespace neurun::core::quantization
