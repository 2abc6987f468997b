#include <algorithm>
#include <utility>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

using Order = Integers;

/// The shape that the order makes `shape` of. A shorter one is taken as broadcast.
Shape untransposed(Shape shape, const Order& order) {
  while (shape.rank() < std::ssize(order)) shape.insert(0, 1);
  Shape source = shape;
  for (int axis = 0; axis < shape.rank(); ++axis)
    source[static_cast<int>(order[axis])] = shape[axis];
  return source;
}

bool moves_no_bytes(const Shape& output, const Order& order) {
  std::int64_t previous = -1;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output[axis] != 1 && std::exchange(previous, order[axis]) > order[axis]) return false;
  }
  return true;
}

void remove_if_unused(Graph& graph, ValueId id) {
  if (graph.producer(id) != kNoNode && graph.users(id).empty() && !graph.is_output(id)) {
    graph.remove_node(graph.producer(id));
  }
}

void merge_with_previous(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  std::optional<Order> order = transpose_order(rewriter, id);
  if (!order) return;
  Node node = graph.node(id);
  const ValueId between = node.inputs[0];
  const std::optional<Order> earlier = transpose_order(rewriter, graph.producer(between));
  if (!earlier) return;
  for (std::int64_t& axis : *order) axis = (*earlier)[axis];
  const ValueId source = graph.node(graph.producer(between)).inputs[0];
  if (std::is_sorted(order->begin(), order->end()) && !graph.is_output(node.outputs[0])) {
    graph.remove_node(id);
    graph.replace_uses(node.outputs[0], source);
  } else {
    node.inputs = {source, graph.add_integers(*order)};
    graph.replace_node(id, std::move(node));
  }
  remove_if_unused(graph, between);
}

/// Makes op(T(a), T(b)) into T(op(a, b)), which brings the transpose nearer to its inverse.
void sink_below(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  const Op& op = graph.node(id).op;
  const auto* concat = op.as<ops::Concat>();
  if (concat == nullptr && !op.is<ops::Unary>() && !op.is<ops::Binary>() && !op.is<ops::Cast>()) {
    return;
  }
  const std::vector<ValueId>& inputs = graph.node(id).inputs;
  // The operation moves up to where the last of the transposes stands.
  const ValueId last = *std::max_element(inputs.begin(), inputs.end(), [&](ValueId a, ValueId b) {
    return graph.producer(a) + 1 < graph.producer(b) + 1;  // kNoNode wraps round to the front.
  });
  const NodeId slot = graph.producer(last);
  const std::optional<Order> order = transpose_order(rewriter, slot);
  if (!order) return;
  Node node = graph.node(id);
  const TensorType result = graph.type(node.outputs[0]);
  if (graph.sole_user(last) != id || result.shape.rank() != std::ssize(*order) ||
      result.quant.per_axis) {
    return;
  }
  const auto can_follow = [&](ValueId input) {
    const Value& value = graph.value(input);
    const auto long_axes = std::count_if(value.type.shape.begin(), value.type.shape.end(),
                                         [](std::int64_t extent) { return extent != 1; });
    return value.constant
               ? rewriter.is_weight(input) && long_axes <= 1 && !value.type.quant.per_axis
               : transpose_order(rewriter, graph.producer(input)) == order;
  };
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), can_follow)) return;

  Node transpose = graph.node(slot);
  const std::vector<ValueId> transposed = node.inputs;
  for (ValueId& input : node.inputs) {
    Value value = graph.value(input);
    value.type.shape = untransposed(value.type.shape, *order);
    input = value.constant ? graph.add_value(std::move(value))
                           : graph.node(graph.producer(input)).inputs[0];
  }
  if (concat != nullptr) {
    node.op = ops::Concat{
        static_cast<std::int32_t>((*order)[resolve_axis(concat->axis, result.shape.rank())])};
  }
  transpose.inputs[0] = graph.add_value({result.with_shape(untransposed(result.shape, *order))});
  transpose.outputs = std::exchange(node.outputs, {transpose.inputs[0]});
  rewriter.remember(node);
  graph.remove_node(id);
  graph.replace_node(slot, std::move(node));
  graph.replace_node(id, std::move(transpose));
  for (const ValueId input : transposed) remove_if_unused(graph, input);
}

void make_reshape_if_free(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  const std::optional<Order> order = transpose_order(rewriter, id);
  if (!order) return;
  Node node = graph.node(id);
  const Shape shape = graph.type(node.outputs[0]).shape;
  if (!moves_no_bytes(shape, *order)) return;
  node.op = ops::Reshape{};
  node.inputs[1] = rewriter.from_shapes({node.inputs[0]}, [axes = *order](auto of) {
    Integers extents = axes;
    for (std::int64_t& extent : extents) extent = of[0][static_cast<int>(extent)];
    return extents;
  });
  graph.replace_node(id, std::move(node));
}

}  // namespace

std::optional<Integers> transpose_order(Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.graph();
  if (id == kNoNode || !graph.node(id).op.is<ops::Transpose>()) return std::nullopt;
  const Node& node = graph.node(id);
  const TensorType& input = graph.type(node.inputs[0]);
  const std::optional<TensorView> given =
      node.inputs.size() > 1 ? rewriter.fixed(node.inputs[1]) : std::nullopt;
  if (!given || input.quant.per_axis || !input.same_encoding(graph.type(node.outputs[0]))) {
    return std::nullopt;
  }
  Order order = read_integers(*given);
  if (std::ssize(order) != input.shape.rank()) return std::nullopt;
  for (std::int64_t& axis : order) axis = resolve_axis(axis, input.shape.rank());
  return order;
}

void cancel_transposes(Rewriter& rewriter) {
  for (const NodeId id : rewriter.graph().node_ids()) {
    sink_below(rewriter, id);
    merge_with_previous(rewriter, id);
  }
}

void reshape_idle_transposes(Rewriter& rewriter) {
  for (const NodeId id : rewriter.graph().node_ids()) make_reshape_if_free(rewriter, id);
}

}  // namespace neurun::core
