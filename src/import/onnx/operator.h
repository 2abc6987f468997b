// One node of an ONNX graph, for the mapping that turns it into operations.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "import/onnx/builder.h"

namespace neurun::core::onnx {

class Scope;

/// A mapping has to read each input and attribute that the node has, or pass over it. Any other
/// refuses the node, as it might change the result.
class Operator {
 public:
  Operator(const NodeProto& node, Scope& scope);

  [[nodiscard]] Scope& scope() const { return scope_; }
  [[nodiscard]] Builder& builder() const;
  /// The version of its domain.
  [[nodiscard]] std::int64_t opset() const;

  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has(std::size_t index) const {
    return index < inputs_.size() && inputs_[index];
  }
  /// Throws if it is omitted, or is a sequence.
  Tensor input(std::size_t index = 0);
  /// Empty if it is omitted.
  Tensor optional(std::size_t index) { return has(index) ? input(index) : Tensor(); }
  /// A tensor or a sequence; empty if it is omitted.
  Tensor any_input(std::size_t index);
  /// At least one.
  Tensors inputs();
  /// For integers that were an attribute in older opsets. Empty if there is neither.
  Tensor input_or_attribute(std::size_t index, std::string_view name);

  /// Null if the node lacks it.
  const AttributeProto* attribute(std::string_view name);
  void pass_over(std::string_view name) { attribute(name); }
  std::optional<std::int64_t> optional_integer(std::string_view name);
  /// Without a fallback, it is required.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  std::optional<float> optional_number(std::string_view name);
  float number(std::string_view name, float fallback) {
    return optional_number(name).value_or(fallback);
  }
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {});
  std::optional<Integers> integers(std::string_view name);
  std::optional<std::vector<float>> numbers(std::string_view name);
  std::optional<std::vector<std::string_view>> texts(std::string_view name);
  std::optional<ElementType> element_type(std::string_view name);
  /// Empty if the node lacks it.
  Tensor tensor(std::string_view name);
  const GraphProto& graph(std::string_view name);
  /// What a text means. The first choice is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view given = text(name, choices.begin()->first);
    for (const auto& [word, meaning] : choices) {
      if (word == given) return meaning;
    }
    fail(ErrorCode::kUnsupported, "the {} {} is not supported", name, quote(given));
  }

  [[nodiscard]] std::size_t output_count() const { return outputs_.size(); }
  [[nodiscard]] bool wants(std::size_t index) const {
    return index < outputs_.size() && !node_.outputs[index].empty();
  }
  /// An output that is not given refuses the model only if something reads it.
  void give(std::size_t index, const Tensor& tensor) {
    if (index < outputs_.size()) outputs_[index] = tensor;
  }
  void give(const Tensor& tensor) { give(0, tensor); }

  /// For a call of a function, which passes them on. They all count as read.
  std::vector<std::pair<std::string_view, const AttributeProto*>> take_attributes();
  /// After the mapping.
  Tensors finish() &&;

 private:
  struct Attribute {
    std::string_view name;
    const AttributeProto* value;
    bool is_read = false;
  };

  const NodeProto& node_;
  Scope& scope_;
  Tensors inputs_;
  std::vector<bool> is_input_read_;
  std::vector<Attribute> attributes_;
  Tensors outputs_;
};

}  // namespace neurun::core::onnx
