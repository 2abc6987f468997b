#include "import/tflite/operator.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "import/tflite/schema.h"
#include "import/tflite/subgraph.h"
#include "ops/math/unary.h"

namespace neurun::core::tflite {

FusedActivation to_activation(std::int32_t number) {
  require(number >= 0 && number <= static_cast<std::int32_t>(FusedActivation::kSignBit),
          "the fused activation numbered {} is unknown", number);
  return static_cast<FusedActivation>(number);
}

Clamp to_clamp(FusedActivation activation) {
  switch (activation) {
    case FusedActivation::kNone:
      return {};
    case FusedActivation::kRelu:
      return Clamp::relu();
    case FusedActivation::kReluN1To1:
      return Clamp::relu1();
    case FusedActivation::kRelu6:
      return Clamp::relu6();
    default:
      fail(ErrorCode::kUnsupported, "TANH and SIGN_BIT cannot be fused into this operator");
  }
}

OperatorImport::OperatorImport(SubgraphImport& subgraph, const Table& table)
    : subgraph_(&subgraph),
      table_(table),
      tensors_(subgraph.tensor_list(table, slot::op::kInputs, /*optional=*/true)),
      inputs_(tensors_),
      outputs_(subgraph.tensor_list(table, slot::op::kOutputs)) {
  for (ValueId& input : inputs_) {
    if (input != kOmitted) input = subgraph.contents(input);
  }
}

ValueId OperatorImport::optional_input(std::size_t index) const {
  return index < inputs_.size() ? inputs_[index] : kOmitted;
}

ValueId OperatorImport::input(std::size_t index) const {
  require(optional_input(index) != kOmitted, "input {} is missing", index);
  return inputs_[index];
}

ValueId OperatorImport::output(std::size_t index) const {
  require(index < outputs_.size(), "output {} is missing", index);
  return outputs_[index];
}

const TensorType& OperatorImport::input_type(std::size_t index) const {
  return graph().type(input(index));
}

const TensorType& OperatorImport::output_type(std::size_t index) const {
  return graph().type(output(index));
}

std::vector<TensorType> OperatorImport::intermediates() const {
  constexpr std::size_t kMost = 64;
  require(table_.count(slot::op::kIntermediates) <= kMost, "it has too many intermediates");
  std::vector<TensorType> types;
  for (const ValueId id : subgraph_->tensor_list(table_, slot::op::kIntermediates)) {
    types.push_back(graph().type(id));
  }
  return types;
}

Table OperatorImport::options(Options kind) const {
  const bool second = kind > Options::kSecondUnion;
  const int type_slot = second ? slot::op::kSecondOptionsType : slot::op::kOptionsType;
  const bool matches = table_.choice(type_slot) == static_cast<std::uint8_t>(kind);
  return matches ? table_.table(type_slot + 1) : Table();
}

SharedBytes OperatorImport::custom_options() const {
  const FileImport& file = subgraph_->file();
  SharedBytes bytes =
      file.stored_bytes(table_, slot::op::kCustomOptions, slot::op::kCustomOptionsOffset);
  file.flat().charge(bytes.size());
  return bytes;
}

bool OperatorImport::is_circle() const { return subgraph_->file().is_circle(); }

std::uint32_t OperatorImport::subgraph(const Table& options, int slot) const {
  require(options.is_present(), "its options are missing");
  return subgraph_->file().graph_index(options.integer(slot));
}

Graph& OperatorImport::graph() const { return subgraph_->graph(); }

void OperatorImport::emit(Op op) { emit(std::move(op), inputs_); }

void OperatorImport::emit(Op op, std::vector<ValueId> inputs) {
  emit(std::move(op), std::move(inputs), outputs_);
}

void OperatorImport::emit(Op op, std::vector<ValueId> inputs, std::vector<ValueId> outputs) {
  subgraph_->add_node(std::move(op), std::move(inputs), std::move(outputs));
}

void OperatorImport::emit_clamped(Op op, Clamp clamp) {
  if (clamp.is_none()) {
    emit(std::move(op));
  } else {
    emit(ops::Unary{ops::UnaryKind::kClamp, clamp},
         {compute(std::move(op), inputs_, output_type())});
  }
}

void OperatorImport::emit_copy() { subgraph_->add_copy(input(0), output()); }

ValueId OperatorImport::compute(Op op, std::vector<ValueId> inputs, const TensorType& like) {
  const ValueId result = temporary(like);
  emit(std::move(op), std::move(inputs), {result});
  return result;
}

ValueId OperatorImport::temporary(const TensorType& like) { return subgraph_->add_temporary(like); }

ValueId OperatorImport::integers(std::span<const std::int64_t> values) const {
  return graph().add_integers(values);
}

ValueId OperatorImport::integers(std::initializer_list<std::int64_t> values) const {
  return integers(std::span(values.begin(), values.size()));
}

ValueId OperatorImport::hybrid_weights(std::size_t input) const {
  const ValueId id = optional_input(input);
  if (id == kOmitted) return id;
  const Value& weights = graph().value(id);
  const Quantization& quant = weights.type.quant;
  if (weights.type.dtype != DType::kUInt8 || !weights.constant || quant.scale == 0 ||
      quant.zero_point != 0 || is_circle()) {
    return id;
  }
  return graph().add_value(
      {.type = {DType::kInt8, weights.type.shape, quant}, .constant = weights.constant});
}

ValueId OperatorImport::next_state(std::size_t input) {
  const ValueId next = temporary(input_type(input));
  state_changes_.push_back({tensors_[input], next});
  return next;
}

std::int32_t OperatorImport::resource_key(ResourceKind kind, std::string_view name) {
  return subgraph_->file().resource_key(kind, std::string(name));
}

std::int32_t OperatorImport::private_resource_key() {
  return subgraph_->file().private_resource_key();
}

void OperatorImport::define_handle(ValueId value, std::int32_t key) {
  subgraph_->define_handle(value, key);
}

}  // namespace neurun::core::tflite
