#include "passes/rewriter.h"

#include <algorithm>
#include <array>

#include "graph/inference.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"

namespace neurun::core {

void Rewriter::apply(std::span<const Rule> rules) {
  const auto has_elements = [&](ValueId value) {
    return value == kOmitted || graph_.type(value).shape.elements() != 0;
  };
  for (const NodeId id : graph_.node_ids()) {
    const Node node = graph_.node(id);
    origin_ = node.origin;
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
  graph_.reorder_nodes(order_);
}

ValueId Rewriter::emit(Op op, std::vector<ValueId> inputs, TensorType like) {
  const ValueId output = graph_.add_value({std::move(like)});
  order_.push_back(graph_.add_node({std::move(op), std::move(inputs), {output}, origin_}));
  const Node& node = graph_.node(order_.back());
  graph_.value(output).type = infer_outputs(graph_, node, known_inputs(graph_, node))[0];
  return output;
}

ValueId Rewriter::move_with(Op op, ValueId input, const Integers& parameter) {
  const ValueId constant = graph_.add_integers(parameter);
  return emit(std::move(op), {input, constant}, graph_.type(input));
}

ValueId Rewriter::reshape(ValueId input, const Shape& shape) {
  return move_with(ops::Reshape{}, input, {shape.begin(), shape.end()});
}

ValueId Rewriter::rearrange(ValueId input, const Shape& axes, const Integers& order,
                            const Shape& result) {
  return reshape(move_with(ops::Transpose{}, reshape(input, axes), order), result);
}

ValueId Rewriter::depth_to_space(ValueId image, std::int64_t height, std::int64_t width) {
  const Shape in = graph_.type(image).shape;
  return rearrange(image, {in[0] * in[1], in[2], height, in[3] / height}, {0, 2, 1, 3},
                   {in[0], in[1] * height, in[2] * width, in[3] / height / width});
}

void decompose(Graph& graph, DeriveConstant derive) {
  constexpr std::array kRules{rewrite_as_layer, rewrite_as_moves, rewrite_as_arithmetic};
  Rewriter(graph, derive).apply(kRules);
}

}  // namespace neurun::core
