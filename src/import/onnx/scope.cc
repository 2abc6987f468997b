#include "import/onnx/scope.h"

#include <algorithm>

#include "base/error.h"
#include "import/limits.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/node_order.h"
#include "import/onnx/operator.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"
#include "ops/tensor/gather.h"

namespace neurun::core::onnx {

Import::Import(const ModelProto& source, std::string path)
    : proto(source), external(std::move(path)) {
  for (const FunctionProto& function : proto.functions) {
    functions.emplace(std::tuple(function.domain, function.body.name, function.overload),
                      &function);
  }
}

const FunctionProto* Import::function_for(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.type, node.overload});
  const bool is_ours = found == functions.end() || find_mapping(node.domain, node.type) != nullptr;
  return is_ours ? nullptr : found->second;
}

std::uint32_t Import::add_graph(Builder& builder, std::vector<ValueId> inputs,
                                const Tensors& outputs) {
  require(model.graphs.size() < limits::kSubgraphs, "the model has over {} graphs",
          limits::kSubgraphs);
  std::vector<ValueId> ids;
  for (const Tensor& output : outputs) ids.push_back(output.plain().id());
  Graph& graph = model.graphs.emplace_back(builder.graph());
  graph.input_shapes_bind = true;
  graph.set_inputs(std::move(inputs));
  graph.set_outputs(std::move(ids));
  return static_cast<std::uint32_t>(model.graphs.size() - 1);
}

Scope::Scope(Import& import, Builder& builder) : import_(import), builder_(builder) {}

Scope::Scope(Scope& outer, Builder& builder)
    : import_(outer.import_),
      builder_(builder),
      outer_(&outer),
      call_(outer.call_),
      depth_(outer.depth_ + 1) {}

Scope::Scope(Scope& caller, const Call& call)
    : import_(caller.import_), builder_(caller.builder_), call_(&call), depth_(caller.depth_ + 1) {}

std::int64_t Scope::opset(std::string_view domain) const {
  for (const Opsets* opsets : {call_ != nullptr ? call_->opsets : nullptr, &import_.proto.opsets}) {
    if (opsets == nullptr) continue;
    const auto found = std::ranges::find(*opsets, domain, &Opsets::value_type::first);
    if (found != opsets->end()) return found->second;
  }
  require(!domain.empty(), "the model does not say which opset it uses");
  return 1;
}

const AttributeProto* Scope::callers_attribute(std::string_view name) const {
  require(call_ != nullptr, "an attribute refers to {} outside of a function", quote(name));
  for (const auto& [given, value] : call_->attributes) {
    if (given == name) return value;
  }
  return nullptr;
}

void Scope::bind(std::string_view name, const Tensor& tensor) {
  if (!names_.emplace(name, Binding{tensor}).second) {
    fail(ErrorCode::kInvalidModel, "{} is defined twice", quote(name));
  }
  if (!tensor) return;
  Value& value = builder_.graph().value(tensor.id());
  const bool is_shared = value.constant && value.constant->size() <= SharedBytes::kLongestParameter;
  if (value.name.empty() && !is_shared) value.name = name;
}

Tensor Scope::find(std::string_view name) {
  const auto found = names_.find(name);
  if (found == names_.end()) {
    require(outer_ != nullptr, "{} is read, but nothing defines it", quote(name));
    return builder_.capture(outer_->find(name));
  }
  const Binding binding = found->second;
  if (binding.withheld_by != nullptr) {
    fail(ErrorCode::kUnsupported, "the output {} of {} is not supported", quote(name),
         quote(binding.withheld_by->type));
  }
  if (binding.dense == nullptr && binding.sparse == nullptr) return binding.tensor;
  const Tensor tensor = with_context([&] { return "the initializer " + quote(name); },
                                     [&] {
                                       return binding.dense != nullptr ? constant(*binding.dense)
                                                                       : constant(*binding.sparse);
                                     });
  names_.erase(found);
  bind(name, tensor);
  return tensor;
}

Tensors Scope::run(const GraphProto& graph) {
  require(depth_ < Model::kMaxNesting, "graphs and functions are nested over the limit of {} deep",
          Model::kMaxNesting);
  import_.nodes += 1 + graph.nodes.size() + graph.initializers.size() + graph.outputs.size();
  require(import_.nodes <= limits::kOperators, "the model has over {} operators",
          limits::kOperators);
  for (const TensorProto& tensor : graph.initializers) {
    names_.emplace(tensor.name, Binding{.dense = &tensor});
  }
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    names_.emplace(tensor.values.name, Binding{.sparse = &tensor});
  }
  for (const std::uint32_t index : needed_nodes(graph)) {
    const NodeProto& node = graph.nodes[index];
    if (call_ == nullptr && (outer_ == nullptr || &outer_->builder_ != &builder_)) {
      builder_.set_origin(index);
    }
    with_context(
        [&] {
          const std::string_view name = node.name.empty() ? node.outputs[0] : node.name;
          return fmt::format("node {} ({}, {})", index, quote(node.type), quote(name));
        },
        [&] { add(node); });
  }
  Tensors outputs;
  for (const ValueInfoProto& output : graph.outputs) {
    outputs.push_back(find(output.name));
    require(static_cast<bool>(outputs.back()), "the output {} is omitted", quote(output.name));
  }
  return outputs;
}

void Scope::add(const NodeProto& node) {
  Operator op(node, *this);
  if (const Mapping* mapping = find_mapping(node.domain, node.type)) {
    mapping->build(op);
  } else if (const FunctionProto* function = import_.function_for(node)) {
    inline_function(*function, op);
  } else {
    fail(ErrorCode::kUnsupported, "the operator is not supported");
  }
  const Tensors outputs = std::move(op).finish();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    bind(node.outputs[i], outputs[i]);
    if (!outputs[i]) names_[node.outputs[i]].withheld_by = &node;
  }
}

void Scope::inline_function(const FunctionProto& function, Operator& op) {
  Call call{&function.opsets, op.take_attributes()};
  for (const AttributeProto& fallback : function.defaults) {
    call.attributes.emplace_back(fallback.name, &fallback);
  }
  Scope body(*this, call);
  import_.nodes += function.body.inputs.size() + call.attributes.size();
  for (std::size_t i = 0; i < function.body.inputs.size(); ++i) {
    body.bind(function.body.inputs[i].name, op.any_input(i));
  }
  const Tensors results = body.run(function.body);
  for (std::size_t i = 0; i < results.size(); ++i) op.give(i, results[i]);
}

Tensor Scope::constant(const TensorProto& tensor) {
  const auto [type, bytes] = read_tensor(tensor, import_.proto.file, import_.external);
  Tensor result = builder_.constant(type, bytes);
  if (const int bits = packed_bits(tensor.type)) {
    const bool is_signed = tensor.type == ElementType::kInt4 || tensor.type == ElementType::kInt2;
    result = builder_.emit(ops::UnpackBits{bits, Shape(tensor.dims)}, {result},
                           {.encoding = TensorType{is_signed ? DType::kInt8 : DType::kUInt8}});
  } else if (computed_dtype(tensor.type) != type.dtype) {
    result = builder_.emit(ops::Dequantize{}, {result}, {.encoding = TensorType{DType::kFloat32}});
  }
  result.nominal = tensor.type;
  return result;
}

Tensor Scope::constant(const SparseTensorProto& tensor) {
  const Tensor values = constant(tensor.values);
  const Tensor indexes = constant(tensor.indexes);
  const Shape shape(tensor.dims);
  shape.check_limits();
  require(shape.is_concrete(), "it has the shape {}", shape);
  const Integers indexed = indexes.rank() == 1 ? Integers{shape.elements()} : tensor.dims;
  const Tensor dense = builder_.emit(
      ops::SparseToDense{},
      {indexes, builder_.integers(indexed), values, builder_.number(0, values.dtype())});
  Tensor result = reshape(dense, Extents(shape.begin(), shape.end()));
  result.nominal = values.nominal;
  return result;
}

}  // namespace neurun::core::onnx
