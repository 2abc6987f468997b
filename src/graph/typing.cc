#include "graph/typing.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "graph/inference.h"
#include "ops/control/control_flow.h"

namespace neurun::core {
namespace {

void adopt_type(Value& value, const TensorType& like) {
  if (value.is_typed) return;
  value.type = like.with_shape(value.type.shape);
  value.is_typed = true;
}

void pass_types(const Graph& from, std::span<const ValueId> given, Graph& to,
                std::span<const ValueId> taken) {
  for (std::size_t i = 0; i < std::min(given.size(), taken.size()); ++i) {
    if (given[i] != kOmitted) adopt_type(to.value(taken[i]), from.type(given[i]));
  }
}

void infer_node_types(Graph& graph, const Node& node) {
  std::vector<std::optional<TensorType>> types;
  types.reserve(node.outputs.size());
  for (const ValueId id : node.outputs) {
    types.push_back(graph.value(id).is_typed ? std::optional(graph.type(id)) : std::nullopt);
  }
  if (std::ranges::all_of(types, [](const auto& type) { return type.has_value(); })) return;
  infer_types(node.op, known_inputs(graph, node), types);
  for (std::size_t i = 0; i < types.size(); ++i)
    adopt_type(graph.value(node.outputs[i]), *types[i]);
}

class Typing {
 public:
  explicit Typing(Model& model) : graphs_(model.graphs), is_visited_(model.graphs.size()) {}

  void visit(std::uint32_t index, int depth = 0) {
    if (is_visited_[index] || depth > Model::kMaxNesting) return;
    is_visited_[index] = true;
    Graph& graph = graphs_[index];
    for (const NodeId id : graph.node_ids()) {
      const Node& node = graph.node(id);
      ops::is_control_flow(node.op) ? visit_callees(graph, node, depth)
                                    : infer_node_types(graph, node);
    }
  }

 private:
  void visit_callees(Graph& graph, const Node& node, int depth) {
    std::span<const ValueId> arguments = node.inputs;
    const bool chooses = node.op.is<ops::If>() || node.op.is<ops::Switch>();
    if (chooses && !arguments.empty()) arguments = arguments.subspan(1);
    if (node.op.is<ops::While>()) pass_types(graph, arguments, graph, node.outputs);
    for (const std::uint32_t index : ops::child_graphs(node.op)) {
      if (index >= graphs_.size()) continue;
      Graph& callee = graphs_[index];
      pass_types(graph, arguments, callee, callee.inputs());
      visit(index, depth + 1);
      pass_types(callee, callee.outputs(), graph, node.outputs);
    }
  }

  std::span<Graph> graphs_;
  std::vector<bool> is_visited_;
};

bool has_untyped_value(const Graph& graph) {
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (!graph.value(id).is_typed) return true;
  }
  return false;
}

}  // namespace

// Scalars stand in for the inputs, so infer() mostly stops at its first look at a shape or at
// data. By then it has named the types. A real fault shows again when the shapes are known.
void infer_types(const Op& op, std::vector<KnownInput> inputs,
                 std::span<std::optional<TensorType>> outputs) {
  std::vector<bool> undeclared;
  std::vector<TensorType> types;
  for (const std::optional<TensorType>& output : outputs) {
    undeclared.push_back(!output);
    types.push_back(output.value_or(TensorType()));
  }
  std::vector<TensorType> scalars(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type != nullptr) inputs[i] = {&(scalars[i] = inputs[i].type->with_shape({}))};
  }
  InferContext context(inputs, types, nullptr, &undeclared);
  try {
    op.infer(context);
  } catch (const Error&) {      // NOLINT(bugprone-empty-catch)
  } catch (const NeedsData&) {  // NOLINT(bugprone-empty-catch)
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = context.output_type(i);
}

void infer_types(Model& model) {
  if (std::ranges::none_of(model.graphs, has_untyped_value)) return;
  const auto untyped_input = [](const Graph& graph) {
    return std::ranges::find_if(graph.inputs(),
                                [&](ValueId id) { return !graph.value(id).is_typed; });
  };
  Typing typing(model);
  for (std::uint32_t index = 0; index < model.graphs.size(); ++index) {
    const Graph& graph = model.graphs[index];
    if (untyped_input(graph) == graph.inputs().end()) typing.visit(index);
  }
  for (const Graph& graph : model.graphs) {
    if (const auto input = untyped_input(graph); input != graph.inputs().end()) {
      fail(ErrorCode::kInvalidModel, "{} is an input, and has no element type",
           describe(graph, *input));
    }
  }
}

}  // namespace neurun::core
