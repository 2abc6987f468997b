#include "support/test_graph.h"

#include <algorithm>

#include "graph/inference.h"
#include "tensor/values.h"

namespace neurun::test {

using core::ValueId;

ValueId TestGraph::input(const core::TensorType& type) {
  std::vector<ValueId> inputs = graph_.inputs();
  inputs.push_back(graph_.add_value({.type = type}));
  graph_.set_inputs(inputs);
  return inputs.back();
}

ValueId TestGraph::constant(const core::TensorType& type, const std::vector<double>& values) {
  std::vector<std::byte> bytes(type.bytes());
  core::write_reals({type, bytes.data()}, values);
  return graph_.add_value({.type = type, .constant = core::SharedBytes(std::move(bytes))});
}

ValueId TestGraph::integers(const std::vector<std::int64_t>& values) {
  return graph_.add_integers(values);
}

ValueId TestGraph::integers(const core::Shape& shape, const std::vector<std::int64_t>& values) {
  return graph_.add_constant<std::int64_t>({DType::kInt64, shape}, values);
}

ValueId TestGraph::add(core::Op op, std::vector<ValueId> inputs,
                       const std::optional<core::TensorType>& like) {
  const core::TensorType result = like ? *like : type(inputs.at(0));
  return add_many(std::move(op), std::move(inputs), {result})[0];
}

std::vector<ValueId> TestGraph::add_many(core::Op op, std::vector<ValueId> inputs,
                                         const std::vector<core::TensorType>& like) {
  core::Node node{std::move(op), std::move(inputs), {}, graph_.node_limit()};
  for (const core::TensorType& each : like) {
    node.outputs.push_back(graph_.add_value({.type = each.with_shape(core::Shape::unranked())}));
  }
  graph_.add_node(node);
  const auto is_known = [&](ValueId id) { return id == core::kOmitted || shape(id).is_concrete(); };
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), is_known)) return node.outputs;
  try {
    const auto types = core::infer_outputs(graph_, node, core::known_inputs(graph_, node));
    for (std::size_t i = 0; i < types.size(); ++i) graph_.value(node.outputs[i]).type = types[i];
  } catch (const core::NeedsData&) {
    return node.outputs;
  }
  return node.outputs;
}

core::Graph TestGraph::finish(std::vector<ValueId> outputs) const {
  core::Graph finished = graph_;
  finished.set_outputs(std::move(outputs));
  return finished;
}

}  // namespace neurun::test
