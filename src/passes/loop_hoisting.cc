#include <algorithm>

#include "graph/dead_code.h"
#include "ops/control/control_flow.h"
#include "ops/math/binary.h"
#include "ops/nn/matmul.h"
#include "ops/tensor/gather.h"
#include "passes/passes.h"
#include "tensor/dtype.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

std::size_t place_among(const std::vector<ValueId>& values, ValueId id) {
  return std::ranges::find(values, id) - values.begin();
}

/// Whether the value is the turn's number, or a carried one that each turn adds 1 to.
bool counts_turns(const Graph& body, const ops::Loop& loop, ValueId id) {
  const std::size_t place = place_among(body.inputs(), id);
  if (place >= loop.carried) return place == loop.carried;
  const NodeId update = body.producer(body.outputs()[place]);
  const auto* sum = update != kNoNode ? body.node(update).op.as<ops::Binary>() : nullptr;
  if (sum == nullptr || sum->kind != ops::BinaryKind::kAdd || body.node(update).inputs[0] != id) {
    return false;
  }
  const Value& step = body.value(body.node(update).inputs[1]);
  return step.constant && is_integer(step.type.dtype) &&
         read_integers(step.view()) == std::vector<std::int64_t>{1};
}

/// The node that takes each turn's matrix from a sequence, for a product of that with weights.
const Node* step_gather_of(const Graph& body, const ops::Loop& loop, const Node& product) {
  const auto* op = product.op.as<ops::BatchMatMul>();
  if (op == nullptr || op->transpose_a || body.producer(product.inputs[0]) == kNoNode)
    return nullptr;
  const Value& weights = body.value(product.inputs[1]);
  const Node& pick = body.node(body.producer(product.inputs[0]));
  const auto* gather = pick.op.as<ops::Gather>();
  if (!weights.constant || weights.type.shape.rank() != 2 ||
      weights.type.dtype != DType::kFloat32 || gather == nullptr || gather->batch_dims != 0) {
    return nullptr;
  }
  const std::size_t place = place_among(body.inputs(), pick.inputs[0]);
  const bool is_fixed = place > loop.carried && place < body.inputs().size();
  const bool keeps_rows =
      gather->axis >= 0 && gather->axis < body.type(pick.inputs[0]).shape.rank() - 1;
  return is_fixed && keeps_rows && counts_turns(body, loop, pick.inputs[1]) ? &pick : nullptr;
}

/// Adds the new nodes to `order`.
void hoist_from(Graph& graph, NodeId id, Graph& body, std::vector<NodeId>& order) {
  Node call = graph.node(id);
  const ops::Loop loop = *call.op.as<ops::Loop>();
  for (const NodeId inner : body.node_ids()) {
    const Node product = body.node(inner);
    const Node* pick = step_gather_of(body, loop, product);
    if (pick == nullptr) continue;
    const Value all{body.type(product.outputs[0]).with_shape(Shape::unranked())};
    const ValueId sequence = call.inputs[place_among(body.inputs(), pick->inputs[0])];
    const ValueId weights = graph.add_value(body.value(product.inputs[1]));
    call.inputs.push_back(graph.add_value(all));
    order.push_back(
        graph.add_node({product.op, {sequence, weights}, {call.inputs.back()}, call.origin}));

    std::vector<ValueId> inputs = body.inputs();
    inputs.push_back(body.add_value(all));
    body.replace_node(
        inner, {pick->op, {inputs.back(), pick->inputs[1]}, product.outputs, product.origin});
    body.set_inputs(std::move(inputs));
  }
  graph.replace_node(id, std::move(call));
  remove_dead_code(body);
}

}  // namespace

void hoist_from_loops(Model& model) {
  for (Graph& graph : model.graphs) {
    const NodeId count = graph.node_limit();
    std::vector<NodeId> order;
    for (const NodeId id : graph.node_ids()) {
      if (const auto* loop = graph.node(id).op.as<ops::Loop>()) {
        hoist_from(graph, id, model.graphs[loop->body_graph], order);
      }
      order.push_back(id);
    }
    if (graph.node_limit() != count) graph.reorder_nodes(order);
  }
}

}  // namespace neurun::core
