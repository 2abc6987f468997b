#include "import/onnx/description.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "import/onnx/constants.h"
#include "import/onnx/proto.h"

namespace neurun::core::onnx {
namespace {

void read_declaration(const ValueInfoProto& info, TensorMetadata& about) {
  about.name = info.name;
  if (!info.type.shape) return;
  std::vector<DeclaredExtent>& shape = about.shape.emplace();
  for (const auto& [value, name] : *info.type.shape) {
    const std::int64_t size = std::max<std::int64_t>(value.value_or(-1), -1);
    shape.push_back({size, std::string(size < 0 ? name : "")});
  }
}

/// Before IR version 4, every initializer had to be listed as an input.
void add_default(const ModelProto& proto, const ValueInfoProto& info, Metadata& about) {
  constexpr std::int64_t kFirstWithDefaults = 4;
  if (proto.ir_version < kFirstWithDefaults || packed_bits(info.type.element) != 0) return;
  Dims shape;
  if (info.type.shape) {
    for (const auto& dimension : *info.type.shape) {
      shape.push_back(std::max<std::int64_t>(dimension.value.value_or(-1), -1));
    }
  }
  const std::string name(info.name);
  try {
    about.defaults.push_back({name, name, 0, dtype_of(info.type.element), shape, shape, {}});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): nobody could give a value of that type.
  }
}

/// Nothing records which of the file's inner graphs one came from, but values keep their names and
/// operations their nodes' indexes. Null if no name is left.
const GraphProto* source_within(const GraphProto& outer, const Graph& imported) {
  const auto has_node = [&](const GraphProto& candidate, const Node& node) {
    if (node.origin >= candidate.nodes.size() || node.outputs.empty()) return false;
    const std::string& name = imported.value(node.outputs[0]).name;
    return !name.empty() && std::ranges::count(candidate.nodes[node.origin].outputs, name) > 0;
  };
  const std::vector<NodeId> ids = imported.node_ids();
  const GraphProto* best = nullptr;
  std::ptrdiff_t most = 0;
  for (std::vector pending{&outer}; !pending.empty();) {
    const GraphProto& graph = *pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph.nodes) {
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph) pending.push_back(attribute.graph.get());
      }
    }
    const std::ptrdiff_t shared =
        std::ranges::count_if(ids, [&](NodeId id) { return has_node(graph, imported.node(id)); });
    if (&graph == &outer || shared <= most) continue;
    best = &graph;
    most = shared;
  }
  return best;
}

/// One entry for each origin, named after the last of its operations.
std::vector<OperationInfo> grouped_by_origin(const Graph& graph) {
  std::vector<OperationInfo> groups;
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    const auto is_elsewhere = [&](NodeId other) {
      return other == kNoNode || graph.node(other).origin != node.origin;
    };
    groups.resize(std::max<std::size_t>(groups.size(), node.origin + std::size_t{1}));
    OperationInfo& group = groups[node.origin];
    group.name = node.op.name();
    for (const ValueId input : node.inputs) {
      if (input == kOmitted || !is_elsewhere(graph.producer(input))) continue;
      group.inputs.push_back(static_cast<std::int32_t>(input));
    }
    for (const ValueId output : node.outputs) {
      if (!graph.is_output(output) && std::ranges::none_of(graph.users(output), is_elsewhere))
        continue;
      group.outputs.push_back(static_cast<std::int32_t>(output));
    }
  }
  // Those without a name are by-products, such as an input in another order.
  for (OperationInfo& group : groups) {
    for (std::vector<std::int32_t>* values : {&group.inputs, &group.outputs}) {
      std::ranges::stable_sort(*values, {}, [&](std::int32_t id) {
        return graph.value(static_cast<ValueId>(id)).name.empty();
      });
    }
  }
  return groups;
}

}  // namespace

void read_metadata(const Model& model, Metadata& about) {
  const ModelProto proto = parse_model(model.files[0].bytes, Detail::kInterface);
  about.name = proto.graph.name;
  about.description = proto.description;
  about.graph_description = proto.graph.description;
  about.producer = proto.producer;
  about.domain = proto.domain;
  if (proto.version) about.version = std::to_string(*proto.version);
  for (const auto& [key, value] : proto.properties) about.properties.emplace_back(key, value);

  // The model's inputs are the file's, in their order, less the initializers.
  const Graph& main = model.graphs[0];
  std::size_t next = 0;
  for (const ValueInfoProto& info : proto.graph.inputs) {
    if (next < about.inputs.size() && main.value(main.inputs()[next]).name == info.name) {
      read_declaration(info, about.inputs[next++]);
    } else {
      add_default(proto, info, about);
    }
  }
  for (std::size_t i = 0; i < std::min(about.outputs.size(), proto.graph.outputs.size()); ++i) {
    read_declaration(proto.graph.outputs[i], about.outputs[i]);
  }
}

std::vector<OperationInfo> list_nodes(const SharedBytes& file, const Graph& graph, bool is_main) {
  const ModelProto proto = parse_model(file);
  std::vector<OperationInfo> nodes = grouped_by_origin(graph);
  if (const GraphProto* source = is_main ? &proto.graph : source_within(proto.graph, graph)) {
    nodes.resize(std::max(nodes.size(), source->nodes.size()));
    for (std::size_t i = 0; i < source->nodes.size(); ++i) nodes[i].name = source->nodes[i].type;
  }
  return nodes;
}

}  // namespace neurun::core::onnx
