#include "passes/rewriter.h"

#include <algorithm>

#include "graph/dead_code.h"
#include "graph/inference.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "passes/lazy_constants.h"
#include "tensor/values.h"

namespace neurun::core {

void Rewriter::apply(std::span<const Rule> rules) {
  const auto has_elements = [&](ValueId value) {
    return value == kOmitted || graph_.type(value).shape.elements() != 0;
  };
  const NodeId old_nodes = graph_.node_limit();
  order_.clear();

  for (const NodeId id : graph_.node_ids()) {
    const Node node = graph_.node(id);  // A copy, since new nodes move the graph's.
    current_ = id;
    origin_ = node.origin;
    old_output_ = kOmitted;
    const bool is_ordinary = node.outputs.size() == 1 && has_elements(node.outputs[0]) &&
                             !graph_.type(node.outputs[0]).quant.per_axis &&
                             std::ranges::all_of(node.inputs, has_elements);
    if (is_ordinary && std::ranges::any_of(rules, [&](Rule rule) { return rule(*this, node); })) {
      // The last new node takes the place of the old one, and gives its output.
      Node last = graph_.node(order_.back());
      graph_.remove_node(order_.back());
      order_.pop_back();
      last.outputs = node.outputs;
      graph_.replace_node(id, std::move(last));
    }
    order_.push_back(id);
  }
  if (graph_.node_limit() == old_nodes) return;
  graph_.reorder_nodes(order_);
  remove_dead_code(graph_);
}

bool Rewriter::is_weight(ValueId id) const {
  return graph_.value(id).constant && !graph_.value(id).follows_shapes;
}

std::optional<TensorView> Rewriter::fixed(ValueId id) {
  if (id == kOmitted || !graph_.value(id).constant) return std::nullopt;
  if (!is_weight(id)) notes_.assumed.push_back(id);
  return graph_.value(id).view();
}

const Node& Rewriter::note(Op op, std::vector<ValueId> inputs, TensorType like) {
  const ValueId output = graph_.add_value({std::move(like)});
  const Node& node =
      notes_.nodes.emplace_back(Node{std::move(op), std::move(inputs), {output}, origin_});
  graph_.value(output).type = infer_outputs(graph_, node, known_inputs(graph_, node))[0];
  return node;
}

ValueId Rewriter::compute(Op op, std::vector<ValueId> inputs, TensorType like) {
  const Node& node = note(std::move(op), std::move(inputs), std::move(like));
  Value& value = graph_.value(node.outputs[0]);
  value.constant = evaluate(node, known_inputs(graph_, node), {&value.type, 1}, nullptr)[0];
  value.follows_shapes =
      node.op.reads_shapes_only() ||
      !std::ranges::all_of(node.inputs, [&](ValueId id) { return is_weight(id); });
  return node.outputs[0];
}

ValueId Rewriter::from_shapes(std::vector<ValueId> values, ShapeFormula formula) {
  return compute(ops::FromShapes{std::move(formula)}, std::move(values), {DType::kInt64});
}

Integers Rewriter::assume(std::vector<ValueId> values, ShapeFormula formula) {
  return read_integers(*fixed(from_shapes(std::move(values), std::move(formula))));
}

ValueId Rewriter::old_output() {
  if (old_output_ == kOmitted) {
    Node twin = graph_.node(current_);
    old_output_ = twin.outputs[0] = graph_.add_value({type(twin.outputs[0])});
    notes_.nodes.push_back(std::move(twin));
  }
  return old_output_;
}

ValueId Rewriter::emit(Op op, std::vector<ValueId> inputs, TensorType like) {
  const Node& node = note(std::move(op), std::move(inputs), std::move(like));
  order_.push_back(graph_.add_node(node));
  return node.outputs[0];
}

ValueId Rewriter::emit_weights(Op op, std::vector<ValueId> inputs, TensorType like) {
  if (!std::ranges::all_of(inputs, [&](ValueId id) { return id == kOmitted || is_weight(id); })) {
    return emit(std::move(op), std::move(inputs), std::move(like));
  }
  const Node node{std::move(op), std::move(inputs), {graph_.add_value({std::move(like)})}, origin_};
  Value& value = graph_.value(node.outputs[0]);
  const std::vector<KnownInput> known = known_inputs(graph_, node);
  value.type = infer_outputs(graph_, node, known)[0];
  value.constant = fold_lazily(graph_, node, value.type, nullptr);
  if (!value.constant) value.constant = evaluate(node, known, {&value.type, 1}, nullptr)[0];
  return node.outputs[0];
}

ValueId Rewriter::emit_for(const Node& earlier, TensorType like) {
  origin_ = earlier.origin;
  return emit(earlier.op, earlier.inputs, std::move(like));
}

ValueId Rewriter::move_with(Op op, ValueId input, const Integers& parameter) {
  const ValueId constant = graph_.add_integers(parameter);
  return emit(std::move(op), {input, constant}, graph_.type(input));
}

ValueId Rewriter::reshape(ValueId input, const Integers& shape) {
  return move_with(ops::Reshape{}, input, shape);
}

ValueId Rewriter::reshape_to(ValueId input, ValueId shape) {
  return emit(ops::Reshape{}, {input, shape}, graph_.type(input));
}

ValueId Rewriter::shape_of(ValueId value) {
  return from_shapes({value}, [](auto of) { return Integers(of[0].begin(), of[0].end()); });
}

ValueId Rewriter::rearrange(ValueId input, ValueId axes, const Integers& order, ValueId result) {
  return reshape_to(move_with(ops::Transpose{}, reshape_to(input, axes), order), result);
}

ValueId Rewriter::depth_to_space(ValueId image, std::int64_t height, std::int64_t width) {
  const ValueId axes = from_shapes({image}, [=](auto of) {
    const Shape& in = of[0];
    return Integers{in[0] * in[1], in[2], height, in[3] / height};
  });
  const ValueId result = from_shapes({image}, [=](auto of) {
    const Shape& in = of[0];
    return Integers{in[0], in[1] * height, in[2] * width, in[3] / height / width};
  });
  return rearrange(image, axes, {0, 2, 1, 3}, result);
}

}  // namespace neurun::core
