#include "import/onnx/operator.h"

#include <algorithm>

#include "base/checked.h"
#include "import/onnx/constants.h"
#include "import/onnx/scope.h"

namespace neurun::core::onnx {
namespace {

template <class T>
std::optional<T> only_item(const std::optional<std::vector<T>>& list, std::string_view name,
                           std::string_view kind) {
  if (!list) return std::nullopt;
  require(list->size() == 1, "the attribute {} must be one {}", name, kind);
  return list->front();
}

template <class T>
std::optional<std::vector<T>> list_in(const AttributeProto* attribute,
                                      std::vector<T> AttributeProto::* list) {
  if (attribute == nullptr) return std::nullopt;
  const std::size_t items =
      attribute->integers.size() + attribute->numbers.size() + attribute->texts.size();
  require(!(attribute->*list).empty() || items == 0, "the attribute {} has the wrong type",
          quote(attribute->name));
  return attribute->*list;
}

template <class T>
T required(const std::optional<T>& value, const std::optional<T>& fallback, std::string_view name) {
  require(value || fallback, "the attribute {} is missing", name);
  return value ? *value : *fallback;
}

}  // namespace

Operator::Operator(const NodeProto& node, Scope& scope)
    : node_(node),
      scope_(scope),
      is_input_read_(node.inputs.size()),
      outputs_(node.outputs.size()) {
  for (const std::string_view name : node.inputs) {
    inputs_.push_back(name.empty() ? Tensor() : scope.find(name));
  }
  for (const AttributeProto& attribute : node.attributes) {
    const AttributeProto* value =
        attribute.reference.empty() ? &attribute : scope.callers_attribute(attribute.reference);
    if (value != nullptr) attributes_.push_back({attribute.name, value});
  }
}

Builder& Operator::builder() const { return scope_.builder(); }

std::int64_t Operator::opset() const { return scope_.opset(node_.domain); }

Tensor Operator::any_input(std::size_t index) {
  if (!has(index)) return {};
  is_input_read_[index] = true;
  return inputs_[index];
}

Tensor Operator::input(std::size_t index) {
  require(has(index), "input {} is missing", index);
  require(!inputs_[index].sequence_of, "input {} is a sequence, but must be a tensor", index);
  return any_input(index);
}

Tensors Operator::inputs() {
  Tensors all{input(0)};
  while (all.size() < input_count()) all.push_back(input(all.size()));
  return all;
}

Tensor Operator::input_or_attribute(std::size_t index, std::string_view name) {
  if (has(index)) return input(index);
  const std::optional<Integers> listed = integers(name);
  return listed ? builder().integers(*listed) : Tensor();
}

const AttributeProto* Operator::attribute(std::string_view name) {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  if (found == attributes_.end()) return nullptr;
  found->is_read = true;
  return found->value;
}

std::optional<Integers> Operator::integers(std::string_view name) {
  return list_in(attribute(name), &AttributeProto::integers);
}

std::optional<std::vector<float>> Operator::numbers(std::string_view name) {
  return list_in(attribute(name), &AttributeProto::numbers);
}

std::optional<std::vector<std::string_view>> Operator::texts(std::string_view name) {
  return list_in(attribute(name), &AttributeProto::texts);
}

std::optional<std::int64_t> Operator::optional_integer(std::string_view name) {
  return only_item(integers(name), name, "integer");
}

std::int64_t Operator::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  return required(optional_integer(name), fallback, name);
}

std::optional<float> Operator::optional_number(std::string_view name) {
  return only_item(numbers(name), name, "float");
}

std::string_view Operator::text(std::string_view name, std::optional<std::string_view> fallback) {
  return required(only_item(texts(name), name, "string"), fallback, name);
}

std::optional<ElementType> Operator::element_type(std::string_view name) {
  const std::optional<std::int64_t> code = optional_integer(name);
  return code ? std::optional(ElementType{checked_cast<std::int32_t>(*code)}) : std::nullopt;
}

Tensor Operator::tensor(std::string_view name) {
  const AttributeProto* found = attribute(name);
  if (found == nullptr) return {};
  if (found->sparse_tensor) return scope_.constant(*found->sparse_tensor);
  require(found->tensor != nullptr, "the attribute {} must be a tensor", name);
  return scope_.constant(*found->tensor);
}

const GraphProto& Operator::graph(std::string_view name) {
  const AttributeProto* found = attribute(name);
  require(found != nullptr && found->graph, "the graph {} is missing", name);
  return *found->graph;
}

std::vector<std::pair<std::string_view, const AttributeProto*>> Operator::take_attributes() {
  std::vector<std::pair<std::string_view, const AttributeProto*>> all;
  for (Attribute& each : attributes_) {
    each.is_read = true;
    all.emplace_back(each.name, each.value);
  }
  return all;
}

Tensors Operator::finish() && {
  for (const Attribute& each : attributes_) {
    // Tools keep their own notes in attributes that start with an underscore.
    if (each.is_read || each.name.starts_with('_')) continue;
    fail(ErrorCode::kUnsupported, "the attribute {} is not supported", quote(each.name));
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (has(i) && !is_input_read_[i]) fail(ErrorCode::kUnsupported, "input {} is not supported", i);
  }
  for (Tensor& output : outputs_) {
    if (!output || output.nominal) continue;
    const auto like = std::ranges::find_if(
        inputs_, [&](const Tensor& input) { return input && input.dtype() == output.dtype(); });
    output.nominal = like != inputs_.end() ? like->nominal : element_type_of(output.dtype());
  }
  return std::move(outputs_);
}

}  // namespace neurun::core::onnx
