#include "import/onnx/format.h"

#include <set>
#include <unordered_set>

#include "base/error.h"
#include "graph/dead_code.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/description.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/node_order.h"
#include "import/onnx/scope.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::onnx {
namespace {

/// Finds the operators that neurun lacks, so that one message can list them.
class Survey {
 public:
  explicit Survey(const Import& import) : import_(import) {}

  void refuse_unknown_operators() && {
    for (pending_.push_back(&import_.proto.graph); !pending_.empty();) {
      const GraphProto& graph = *pending_.back();
      pending_.pop_back();
      for (const std::uint32_t index : needed_nodes(graph)) visit(graph.nodes[index]);
    }
    std::string names;
    for (const std::string& name : unknown_) names += (names.empty() ? "" : ", ") + quote(name);
    if (!names.empty())
      fail(ErrorCode::kUnsupported, "the model has unsupported operators: {}", names);
  }

 private:
  void visit(const NodeProto& node) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) pending_.push_back(attribute.graph.get());
    }
    if (const FunctionProto* function = import_.function_for(node)) {
      if (functions_.insert(function).second) pending_.push_back(&function->body);
    } else if (find_mapping(node.domain, node.type) == nullptr) {
      unknown_.insert(
          fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.type));
    }
  }

  const Import& import_;
  std::vector<const GraphProto*> pending_;
  std::set<const FunctionProto*> functions_;
  std::set<std::string> unknown_;
};

void expect_tensor(const TypeProto& type) {
  if (type.is_optional || type.kind == TypeProto::Kind::kSequence ||
      type.kind == TypeProto::Kind::kOther) {
    fail(ErrorCode::kUnsupported, "a model's inputs and outputs must be tensors");
  }
}

KnownShape shape_declared_by(const TypeProto& type) {
  if (!type.shape) return std::nullopt;
  Extents extents;
  for (const TypeProto::Dimension& dimension : *type.shape) {
    const std::int64_t value = dimension.value.value_or(-1);
    extents.push_back(value > 0 ? value : Extent::open());
  }
  return extents;
}

ValueId add_input(Scope& scope, const ValueInfoProto& info) {
  expect_tensor(info.type);
  const Tensor given =
      scope.builder().input({dtype_of(info.type.element)}, shape_declared_by(info.type));
  scope.builder().graph().value(given.id()).name = info.name;
  Tensor widened = cast(given, computed_dtype(info.type.element));
  widened.nominal = info.type.element;
  scope.bind(info.name, widened);
  return given.id();
}

/// A value of its own, with the output's name and type. The declared shape is often wrong.
ValueId add_output(const Tensor& result, const ValueInfoProto& info,
                   std::unordered_set<ValueId>& taken) {
  expect_tensor(info.type);
  if (result.sequence_of) expect_tensor({.kind = TypeProto::Kind::kSequence, .shape{}});
  const bool is_declared = info.type.element != ElementType::kUndefined;
  const ElementType type = is_declared ? info.type.element : *result.nominal;
  require(computed_dtype(type) == result.dtype(), "it is declared as {}, but is {}", type,
          result.dtype());
  Builder& builder = result.builder();
  Tensor output = cast(result, dtype_of(type)).plain();
  const Value value = builder.graph().value(output.id());
  if (value.constant) {
    const ValueId own = builder.input(output.encoding(), output.shape()).id();
    builder.graph().value(own) = {value.type, std::string(info.name), value.constant};
    return own;
  }
  if (value.name != info.name && taken.contains(output.id())) {
    // No tensor refers to the alias, so that nothing can fold it away.
    const ValueId shape = shape_of(output).id();
    const ValueId alias = builder.input(output.encoding(), output.shape()).id();
    builder.graph().add_node({ops::Reshape{}, {output.id(), shape}, {alias}});
    output = {builder, alias};
  }
  taken.insert(output.id());
  builder.graph().value(output.id()).name = info.name;
  return output.id();
}

void import_main_graph(Import& import) {
  const GraphProto& source = import.proto.graph;
  Builder builder(import.values);
  Scope scope(import, builder);
  // An initializer that is listed as an input too is taken for a constant.
  std::unordered_set<std::string_view> initializers;
  for (const TensorProto& tensor : source.initializers) initializers.insert(tensor.name);
  for (const auto& tensor : source.sparse_initializers) initializers.insert(tensor.values.name);
  std::vector<ValueId> inputs;
  for (const ValueInfoProto& info : source.inputs) {
    if (initializers.contains(info.name)) continue;
    with_context([&] { return "the input " + quote(info.name); },
                 [&] { inputs.push_back(add_input(scope, info)); });
  }

  const Tensors results = scope.run(source);
  require(!results.empty(), "the graph has no outputs");
  std::unordered_set<ValueId> taken(inputs.begin(), inputs.end());
  std::vector<ValueId> outputs;
  for (const ValueInfoProto& info : source.outputs) {
    with_context([&] { return "the output " + quote(info.name); },
                 [&] { outputs.push_back(add_output(results[outputs.size()], info, taken)); });
  }
  Graph& graph = import.model.graphs[0] = std::move(builder.graph());
  graph.name = source.name;
  graph.input_shapes_bind = true;
  graph.set_inputs(std::move(inputs));
  graph.set_outputs(std::move(outputs));
}

class OnnxFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return ".onnx"; }

  /// Protobuf has no identifier, but a model starts with a small IR version, and then a later
  /// field.
  [[nodiscard]] bool recognizes(const ModelSource& source) const override {
    if (source.bytes.size() < 3) return false;
    const std::string_view start(reinterpret_cast<const char*>(source.bytes.first(3).data()), 3);
    return start[0] == '\x08' && static_cast<unsigned char>(start[1]) < 0x80 &&
           std::string_view("\x12\x1a\x22\x28\x32\x3a\x42").find(start[2]) !=
               std::string_view::npos;
  }

  [[nodiscard]] Model import(const ModelSource& source,
                             const CustomOps& /*custom_ops*/) const override {
    const ModelProto proto = parse_model(source.bytes);
    Import import(proto, source.path);
    try {
      import_main_graph(import);
    } catch (const Error&) {
      Survey(import).refuse_unknown_operators();
      throw;
    }
    for (Graph& graph : import.model.graphs) remove_dead_code(graph);
    import.model.files.push_back({source.bytes});
    for (const auto& [location, bytes] : import.external.opened()) {
      import.model.files.push_back({bytes, import.model.graphs.size()});
    }
    return std::move(import.model);
  }

  [[nodiscard]] std::optional<std::vector<OperationInfo>> list_operations(
      const SharedBytes& file, std::size_t graph, const Graph& imported) const override {
    return list_nodes(file, imported, graph == 0);
  }

  void read_metadata(const Model& model, Metadata& about) const override {
    onnx::read_metadata(model, about);
  }
};

}  // namespace

const Format& format() {
  static const OnnxFormat kFormat;
  return kFormat;
}

}  // namespace neurun::core::onnx
