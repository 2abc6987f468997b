#include <algorithm>
#include <utility>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "passes/passes.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// Output axis i is input axis order[i].
using Order = std::vector<std::int64_t>;

/// Nothing unless the node is a Transpose in a constant order that keeps the encoding.
std::optional<Order> order_of(const Graph& graph, NodeId id) {
  if (id == kNoNode || !graph.node(id).op.is<ops::Transpose>()) return std::nullopt;
  const Node& node = graph.node(id);
  const TensorType& input = graph.type(node.inputs[0]);
  if (node.inputs.size() < 2 || node.inputs[1] == kOmitted ||
      !graph.value(node.inputs[1]).constant || input.quant.per_axis ||
      !input.same_encoding(graph.type(node.outputs[0]))) {
    return std::nullopt;
  }
  Order order = read_integers(graph.value(node.inputs[1]).view());
  if (std::ssize(order) != input.shape.rank()) return std::nullopt;
  for (std::int64_t& axis : order) axis = resolve_axis(axis, input.shape.rank());
  return order;
}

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

void merge_with_previous(Graph& graph, NodeId id) {
  std::optional<Order> order = order_of(graph, id);
  if (!order) return;
  Node node = graph.node(id);
  const ValueId between = node.inputs[0];
  const std::optional<Order> earlier = order_of(graph, graph.producer(between));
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
void sink_below(Graph& graph, NodeId id) {
  Node node = graph.node(id);
  const auto* concat = node.op.as<ops::Concat>();
  if (concat == nullptr && !node.op.is<ops::Unary>() && !node.op.is<ops::Binary>() &&
      !node.op.is<ops::Cast>()) {
    return;
  }
  // The operation moves up to where the last of the transposes stands.
  const ValueId last =
      *std::max_element(node.inputs.begin(), node.inputs.end(), [&](ValueId a, ValueId b) {
        return graph.producer(a) + 1 < graph.producer(b) + 1;  // kNoNode wraps round to the front.
      });
  const NodeId slot = graph.producer(last);
  const std::optional<Order> order = order_of(graph, slot);
  const TensorType result = graph.type(node.outputs[0]);
  if (!order || graph.sole_user(last) != id || result.shape.rank() != std::ssize(*order) ||
      result.quant.per_axis) {
    return;
  }
  const auto can_follow = [&](ValueId input) {
    const Value& value = graph.value(input);
    const auto long_axes = std::count_if(value.type.shape.begin(), value.type.shape.end(),
                                         [](std::int64_t extent) { return extent != 1; });
    return value.constant ? long_axes <= 1 && !value.type.quant.per_axis
                          : order_of(graph, graph.producer(input)) == order;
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
  graph.remove_node(id);
  graph.replace_node(slot, std::move(node));
  graph.replace_node(id, std::move(transpose));
  for (const ValueId input : transposed) remove_if_unused(graph, input);
}

void make_reshape_if_free(Graph& graph, NodeId id) {
  const std::optional<Order> order = order_of(graph, id);
  if (!order) return;
  Node node = graph.node(id);
  const Shape shape = graph.type(node.outputs[0]).shape;
  if (!moves_no_bytes(shape, *order)) return;
  node.op = ops::Reshape{};
  node.inputs[1] = graph.add_integers({shape.begin(), shape.end()});
  graph.replace_node(id, std::move(node));
}

}  // namespace

void cancel_transposes(Graph& graph) {
  for (const NodeId id : graph.node_ids()) {
    sink_below(graph, id);
    merge_with_previous(graph, id);
  }
  for (const NodeId id : graph.node_ids()) make_reshape_if_free(graph, id);
}

}  // namespace neurun::core
