#include "graph/print.h"

#include "base/error.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

std::string reference_to(ValueId id) { return id == kOmitted ? "_" : fmt::format("%{}", id); }

std::string joined(const auto& items, auto&& to_text) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + to_text(item);
  return text;
}

std::string definition_of(const Graph& graph, ValueId id) {
  const Value& value = graph.value(id);
  return fmt::format("%{}: {}{}", id, value.type,
                     value.name.empty() ? "" : " " + quote(value.name));
}

/// The elements of a constant that is short enough to read, such as a shape.
std::string elements_of(const Value& value) {
  constexpr std::int64_t kMostShown = 8;
  const DType dtype = value.type.dtype;
  if (value.type.shape.elements() > kMostShown || !(is_float(dtype) || is_integer(dtype)))
    return "";
  const auto show = [](double real) { return fmt::format("{:.9g}", real); };
  return " = [" + joined(read_reals(value.view()), show) + "]";
}

bool is_used_constant(const Graph& graph, ValueId id) {
  return graph.value(id).constant && (!graph.users(id).empty() || graph.is_output(id));
}

/// A Graphviz string that shows `text` as it is, line by line.
std::string dot_string(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : text) {
    if (c == '\n') {
      escaped += "\\n";
    } else if (c == '&') {
      escaped += "&amp;";
    } else {
      if (c == '"' || c == '\\') escaped += '\\';
      escaped += c;
    }
  }
  return escaped + "\"";
}

std::string dot_cluster(const Graph& graph, std::size_t index, bool with_constants) {
  const auto source_of = [&](ValueId id) {
    const NodeId producer = graph.producer(id);
    return producer == kNoNode ? fmt::format("g{}v{}", index, id)
                               : fmt::format("g{}n{}", index, producer);
  };
  const auto is_drawn = [&](ValueId id) {
    return id != kOmitted && (with_constants || !graph.value(id).constant || graph.is_output(id));
  };
  std::string dot = fmt::format("  subgraph cluster_{} {{\n    label={};\n", index,
                                dot_string(fmt::format("graph {} {}", index, quote(graph.name))));
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (!graph.is_input(id) && !(is_used_constant(graph, id) && is_drawn(id))) continue;
    dot +=
        fmt::format("    {} [shape={}, label={}];\n", source_of(id),
                    graph.is_input(id) ? "ellipse" : "note", dot_string(definition_of(graph, id)));
  }
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    dot += fmt::format("    g{}n{} [label={}, tooltip={}];\n", index, id,
                       dot_string(fmt::format("{}\n#{}", node.op.name(), node.origin)),
                       dot_string(node.op.attributes()));
    for (const ValueId input : node.inputs) {
      if (!is_drawn(input)) continue;
      dot += fmt::format("    {} -> g{}n{} [label={}];\n", source_of(input), index, id,
                         dot_string(to_string(graph.type(input).shape)));
    }
  }
  for (const ValueId id : graph.outputs()) {
    dot += fmt::format("    g{0}o{1} [shape=ellipse, label={2}];\n    {3} -> g{0}o{1};\n", index,
                       id, dot_string(definition_of(graph, id)), source_of(id));
  }
  return dot + "  }\n";
}

}  // namespace

std::string to_text(const Graph& graph) {
  const auto define = [&](ValueId id) { return definition_of(graph, id); };
  std::string text;
  for (const ValueId id : graph.inputs()) text += fmt::format("input {}\n", define(id));
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (!is_used_constant(graph, id)) continue;
    text += fmt::format("constant {}{}\n", define(id), elements_of(graph.value(id)));
  }
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    const std::string attributes = node.op.attributes();
    text +=
        fmt::format("{}{}{}({}){}\n", joined(node.outputs, define),
                    node.outputs.empty() ? "" : " = ", node.op.name(),
                    joined(node.inputs, reference_to), attributes.empty() ? "" : " " + attributes);
  }
  return text + fmt::format("output {}\n", joined(graph.outputs(), reference_to));
}

std::string to_text(const Model& model) {
  std::string text;
  for (std::size_t i = 0; i < model.graphs.size(); ++i) {
    text += fmt::format("{}graph {} {}\n{}", i == 0 ? "" : "\n", i, quote(model.graphs[i].name),
                        to_text(model.graphs[i]));
  }
  return text;
}

std::string to_dot(const Model& model, bool with_constants) {
  std::string dot = "digraph model {\n  node [shape=box];\n";
  for (std::size_t i = 0; i < model.graphs.size(); ++i) {
    dot += dot_cluster(model.graphs[i], i, with_constants);
  }
  return dot + "}\n";
}

}  // namespace neurun::core
