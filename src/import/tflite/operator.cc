#include "import/tflite/operator.h"

#include <algorithm>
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

OperatorImport::OperatorImport(SubgraphImport& subgraph, const Table& table, std::int32_t version)
    : subgraph_(&subgraph),
      table_(table),
      version_(version),
      tensors_(subgraph.tensor_list(table, slot::op::kInputs, /*optional=*/true)),
      inputs_(tensors_),
      outputs_(subgraph.tensor_list(table, slot::op::kOutputs)) {
  for (const bool second : {false, true}) {
    const int type_slot = second ? slot::op::kSecondOptionsType : slot::op::kOptionsType;
    const int first_number = second ? static_cast<int>(Options::kSecondUnion) : 0;
    if (const int type = table.choice(type_slot); type != 0) {
      options_[second ? 1 : 0] = {static_cast<Options>(first_number + type),
                                  table.table(type_slot + 1)};
    }
  }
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

Table OperatorImport::input_quantization(std::size_t index) const {
  static_cast<void>(input(index));
  return subgraph_->tensor(tensors_[index]).table(slot::tensor::kQuantization);
}

std::uint32_t OperatorImport::origin() const { return subgraph_->origin(); }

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
  StoredOptions& stored = options_[kind > Options::kSecondUnion ? 1 : 0];
  if (stored.kind != kind) return {};
  stored.is_asked_for = true;
  return stored.table.noting_reads(stored.read);
}

const FlexOptions& OperatorImport::flex_options() {
  return flex_options_.emplace(custom_options().span());
}

void OperatorImport::refuse_option(std::string_view name) const {
  fail(ErrorCode::kUnsupported, "it is of version {} and sets {}, which neurun does not support",
       version_, name);
}

void OperatorImport::refuse_unread_options() const {
  for (const auto& [kind, table, is_asked_for, read] : options_) {
    // Like LiteRT, a mapping leaves alone a table that is another operator's.
    const int known = known_fields(kind);
    for (auto slot = table.stored_from(is_asked_for ? 0 : known); slot;
         slot = table.stored_from(*slot + 1)) {
      if (*slot >= known || !read[static_cast<std::size_t>(*slot)]) {
        refuse_option(fmt::format("field {} of its options", *slot));
      }
    }
  }
  if (const auto key = flex_options_ ? flex_options_->unread_key() : std::nullopt) {
    refuse_option("the option " + quote(*key));
  }
  if (const std::optional<int> slot = table_.stored_from(slot::op::kKnown)) {
    refuse_option(fmt::format("field {} of Operator", *slot));
  }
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
  return subgraph(options.integer(slot));
}

std::uint32_t OperatorImport::subgraph(std::int32_t index_in_file) const {
  return subgraph_->add_callee(index_in_file);
}

std::string_view OperatorImport::sole_operator_of(const Table& options, int slot) const {
  const FileImport& file = subgraph_->file();
  const Table& body = file.subgraph(options.integer(slot));
  const auto parameters = body.vector<ValueId>(slot::subgraph::kInputs);
  const auto results = body.vector<ValueId>(slot::subgraph::kOutputs);
  const std::vector<Table> operators = body.tables(slot::subgraph::kOperators);
  if (parameters.size() == 2 && operators.empty() && results == std::vector{parameters[1]}) {
    return {};
  }
  if (parameters.size() == 2 && operators.size() == 1) {
    const Table& sole = operators.front();
    const Table settings = sole.table(slot::op::kOptionsType + 1);
    const bool has_activation = settings.choice(0) != 0;
    if (std::ranges::is_permutation(sole.vector<ValueId>(slot::op::kInputs), parameters) &&
        sole.vector<ValueId>(slot::op::kOutputs) == results && !has_activation) {
      return file.codes().of(sole).name;
    }
  }
  fail(ErrorCode::kUnsupported, "its subgraph is more than one operator on two elements");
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

void OperatorImport::emit_copy(ValueId from) { subgraph_->add_copy(from, output()); }

ValueId OperatorImport::output_as(std::size_t index, DType dtype) const {
  Value& value = graph().value(output(index));
  require(!value.constant, "output {} is a constant", index);
  value.type = {dtype, value.type.shape};
  return output(index);
}

void OperatorImport::charge(std::size_t size) const { subgraph_->file().flat().charge(size); }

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
