#include "graph/verify.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/error.h"
#include "graph/inference.h"
#include "graph/typing.h"
#include "ops/control/control_flow.h"

namespace neurun::core {
namespace {

void verify_value(const Graph& graph, ValueId id) {
  const Value& value = graph.value(id);
  value.type.check();
  if (value.default_shape) value.default_shape->check_limits();
  if (value.constant) {
    require(value.type.shape.is_concrete(), "a constant has the shape {}", value.type.shape);
    require(value.constant->size() == value.type.bytes(), "it has {} bytes, but {} takes {}",
            value.constant->size(), value.type, value.type.bytes());
  }
  const bool computed = graph.producer(id) != kNoNode;
  require(!graph.is_input(id) || (!computed && !value.constant),
          "it is defined twice: as an input, and {}",
          computed ? "by an operation" : "as a constant");
  const bool needed = !graph.users(id).empty() || graph.is_output(id);
  require(!needed || computed || graph.is_input(id) || value.constant,
          "it is used, but is no input or constant, and no operation computes it");
}

/// The live nodes, each after its producers and otherwise as early as it was given.
std::vector<NodeId> running_order(const Graph& graph) {
  const std::vector<NodeId> ids = graph.node_ids();
  std::vector<std::size_t> waiting(graph.node_limit());
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;
  for (const NodeId id : ids) {
    for (const ValueId input : graph.node(id).inputs) {
      if (input != kOmitted && graph.producer(input) != kNoNode) ++waiting[id];
    }
    if (waiting[id] == 0) ready.push(id);
  }
  std::vector<NodeId> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const ValueId output : graph.node(order.back()).outputs) {
      for (const NodeId user : graph.users(output)) {
        if (--waiting[user] == 0) ready.push(user);
      }
    }
  }
  for (const NodeId id : ids) {
    if (waiting[id] == 0) continue;
    fail(ErrorCode::kInvalidModel, "the graph has a cycle, on which {} depends",
         describe(graph, graph.node(id)));
  }
  return order;
}

/// Values of two graphs that are passed from one to the other.
void verify_passing(std::string_view what, const Graph& from, std::span<const ValueId> given,
                    const Graph& to, std::span<const ValueId> taken) {
  require(given.size() == taken.size(), "{} {} are given, but {} are expected", given.size(), what,
          taken.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    require(given[i] != kOmitted && taken[i] != kOmitted, "one of the {} is omitted", what);
    require(from.type(given[i]).dtype == to.type(taken[i]).dtype,
            "number {} of the {} is {}, but must be {}", i, what, from.type(given[i]).dtype,
            to.type(taken[i]).dtype);
  }
}

void verify_condition(const Graph& graph, std::span<const ValueId> values) {
  require(
      values.size() == 1 && values[0] != kOmitted && graph.type(values[0]).dtype == DType::kBool,
      "the condition must be one bool tensor");
}

void verify_loop(const Model& model, const Graph& graph, const Node& node, const ops::While& loop) {
  const Graph& condition = model.graphs[loop.condition_graph];
  const Graph& body = model.graphs[loop.body_graph];
  const std::span<const ValueId> arguments = node.inputs;
  const auto leading = [&](std::size_t count) {
    return arguments.first(std::min(count, arguments.size()));
  };
  verify_passing("arguments", graph, arguments, condition, condition.inputs());
  verify_passing("arguments", graph, arguments, body, body.inputs());
  verify_condition(condition, condition.outputs());
  verify_passing("body's results", body, body.outputs(), graph, leading(body.outputs().size()));
  verify_passing("results", graph, leading(node.outputs.size()), graph, node.outputs);
}

void verify_loop(const Model& model, const Graph& graph, const Node& node, const ops::Loop& loop) {
  const Graph& body = model.graphs[loop.body_graph];
  const std::span<const ValueId> arguments = node.inputs;
  const std::span<const ValueId> results = body.outputs();
  require(loop.carried > 0 && loop.carried < arguments.size() && loop.carried <= results.size(),
          "it cannot carry {} values", loop.carried);
  verify_passing("arguments", graph, arguments, body, body.inputs());
  verify_condition(graph, arguments.first(1));
  require(graph.type(arguments[loop.carried]).dtype == DType::kInt64, "the count must be int64");
  verify_passing("body's results", body, results.first(loop.carried), graph,
                 arguments.first(loop.carried));
  verify_passing("results", body, results.subspan(1), graph, node.outputs);
}

void verify_control_flow(const Model& model, const Graph& graph, const Node& node) {
  const std::vector<std::uint32_t> children = ops::child_graphs(node.op);
  for (const std::uint32_t child : children) {
    require(child < model.graphs.size(), "graph {} does not exist", child);
  }
  if (const auto* loop = node.op.as<ops::While>()) return verify_loop(model, graph, node, *loop);
  if (const auto* loop = node.op.as<ops::Loop>()) return verify_loop(model, graph, node, *loop);
  std::span<const ValueId> arguments = node.inputs;
  if (node.op.is<ops::If>()) {
    verify_condition(graph, arguments.first(arguments.empty() ? 0 : 1));
    arguments = arguments.subspan(1);
  } else if (node.op.is<ops::Switch>()) {
    require(!children.empty() && !arguments.empty() && arguments[0] != kOmitted &&
                graph.type(arguments[0]).dtype == DType::kInt32,
            "it needs an int32 index, and a graph to choose");
    arguments = arguments.subspan(1);
  } else {
    require(!node.op.as<ops::Call>()->once || node.outputs.empty(), "an initialiser has results");
  }
  for (const std::uint32_t index : children) {
    const Graph& child = model.graphs[index];
    verify_passing("arguments", graph, arguments, child, child.inputs());
    verify_passing("results", child, child.outputs(), graph, node.outputs);
  }
}

void verify_and_sort(Graph& graph) {
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    with_context([&] { return describe(graph, id); }, [&] { verify_value(graph, id); });
  }
  graph.reorder_nodes(running_order(graph));
}

void verify_calls(const Model& model, const Graph& graph) {
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    if (!ops::is_control_flow(node.op)) continue;
    with_context([&] { return describe(graph, node); },
                 [&] { verify_control_flow(model, graph, node); });
  }
}

void for_each_graph(Model& model, auto&& verify) {
  verify(model.graphs[0]);
  for (std::size_t i = 1; i < model.graphs.size(); ++i) {
    with_context([&] { return fmt::format("graph {}", i); }, [&] { verify(model.graphs[i]); });
  }
}

/// Finds how many graphs deep each graph goes, and refuses recursion and too deep a nesting.
class NestingCheck {
 public:
  explicit NestingCheck(const Model& model) : model_(model), depths_(model.graphs.size()) {}

  int depth(std::uint32_t index, int callers = 0) {
    require(depths_[index] != kUnderWay, "graph {} calls itself, and recursion is not allowed",
            index);
    require(callers + std::max(depths_[index], 1) <= Model::kMaxNesting,
            "graphs are nested over the limit of {} deep", Model::kMaxNesting);
    if (depths_[index] != 0) return depths_[index];
    depths_[index] = kUnderWay;
    int deepest = 0;
    const Graph& graph = model_.graphs[index];
    for (const NodeId id : graph.node_ids()) {
      for (const std::uint32_t child : ops::child_graphs(graph.node(id).op)) {
        deepest = std::max(deepest, depth(child, callers + 1));
      }
    }
    return depths_[index] = deepest + 1;
  }

 private:
  static constexpr int kUnderWay = -1;
  const Model& model_;
  std::vector<int> depths_;
};

void verify_signature(const Model& model, const Signature& signature) {
  require(signature.graph < model.graphs.size(), "graph {} does not exist", signature.graph);
  const Graph& graph = model.graphs[signature.graph];
  for (const auto& [name, id] : signature.inputs) {
    require(id < graph.value_count() && graph.is_input(id), "{} is no input", quote(name));
  }
  for (const auto& [name, id] : signature.outputs) {
    require(id < graph.value_count() && graph.is_output(id), "{} is no output", quote(name));
  }
}

}  // namespace

void verify_structure(Model& model) {
  require(!model.graphs.empty(), "the model has no graph");
  for_each_graph(model, verify_and_sort);
  infer_types(model);
  for_each_graph(model, [&](const Graph& graph) { verify_calls(model, graph); });
  NestingCheck nesting(model);
  for (std::uint32_t i = 0; i < model.graphs.size(); ++i) nesting.depth(i);
  for (const Signature& signature : model.signatures) {
    with_context([&] { return "signature " + quote(signature.name); },
                 [&] { verify_signature(model, signature); });
  }
}

void verify_shapes(const Graph& graph) {
  std::vector<std::optional<TensorType>> inferred(graph.value_count());
  for (const ValueId id : graph.inputs()) {
    if (graph.type(id).shape.is_concrete()) inferred[id] = graph.type(id);
  }
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    std::vector<KnownInput> inputs = known_inputs(graph, node);
    bool concrete = true;
    for (std::size_t i = 0; i < inputs.size() && concrete; ++i) {
      if (inputs[i].type == nullptr || inputs[i].has_data) continue;
      const std::optional<TensorType>& type = inferred[node.inputs[i]];
      concrete = type.has_value();
      if (type) inputs[i].type = &*type;
    }
    if (!concrete) continue;
    try {
      std::vector<TensorType> outputs = infer_outputs(graph, node, inputs);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        inferred[node.outputs[i]] = std::move(outputs[i]);
      }
    } catch (const NeedsData&) {
      continue;
    }
  }
}

void verify(Model& model) {
  verify_structure(model);
  verify_shapes(model.graphs[0]);
}

}  // namespace neurun::core
