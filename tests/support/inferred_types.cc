#include "support/inferred_types.h"

#include "graph/typing.h"

namespace neurun::test {

std::vector<core::TensorType> inferred_types(const core::Op& op,
                                             std::span<const core::TensorType* const> inputs,
                                             std::size_t outputs) {
  core::Model model;
  core::Graph& graph = model.graphs.emplace_back();
  core::Node node{op, {}, {}};
  for (const core::TensorType* input : inputs) {
    node.inputs.push_back(
        input == nullptr ? core::kOmitted
                         : graph.add_value({.type = input->with_shape(core::Shape::unranked())}));
  }
  while (node.outputs.size() < outputs) {
    node.outputs.push_back(graph.add_value({.type = {}, .is_typed = false}));
  }
  graph.add_node(node);
  core::infer_types(model);
  std::vector<core::TensorType> types;
  types.reserve(outputs);
  for (const core::ValueId id : node.outputs) types.push_back(graph.type(id));
  return types;
}

}  // namespace neurun::test
