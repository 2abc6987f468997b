#include "import/tflite/subgraph.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "import/tflite/schema.h"
#include "ops/control/state.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::tflite {

SubgraphImport::SubgraphImport(FileImport& file, const Table& table)
    : file_(&file), table_(table), tensors_(table.tables(slot::subgraph::kTensors)) {}

Graph SubgraphImport::run(const OperatorCodes& codes) && {
  if (file_->is_circle() && table_.choice(slot::subgraph::kCircleDataFormat) != 0) {
    fail(ErrorCode::kUnsupported, "circle's retired CHANNELS_FIRST format is not supported");
  }
  graph_.name = table_.string(slot::subgraph::kName);
  const std::vector<Table> operators = table_.tables(slot::subgraph::kOperators);
  import_tensors(find_uses(operators, codes));
  graph_.set_inputs(tensor_list(table_, slot::subgraph::kInputs));
  for (std::uint32_t index = 0; index < operators.size(); ++index) {
    origin_ = index;
    const OperatorCodes::Code& code = codes.of(operators[index]);
    with_context([&] { return fmt::format("operation {} ({})", index, code); },
                 [&] { import_operator(code, operators[index]); });
  }
  graph_.set_outputs(tensor_list(table_, slot::subgraph::kOutputs));
  for (const ValueId output : graph_.outputs()) {
    const ValueId last = contents(output);
    const bool undefined = graph_.producer(output) == kNoNode && !graph_.is_input(output);
    if (last != output && undefined) add_copy(last, output);
  }
  return std::move(graph_);
}

std::vector<ValueId> SubgraphImport::tensor_list(const Table& table, int slot,
                                                 bool optional) const {
  std::vector<ValueId> list = table.vector<ValueId>(slot);
  for (const ValueId id : list) {
    require(id < tensors_.size() || (optional && id == kOmitted),
            "tensor {} does not exist; there are {}", static_cast<std::int32_t>(id),
            tensors_.size());
  }
  return list;
}

std::vector<TensorUse> SubgraphImport::find_uses(const std::vector<Table>& operators,
                                                 const OperatorCodes& codes) const {
  std::vector<TensorUse> uses(tensors_.size());
  for (const ValueId id : tensor_list(table_, slot::subgraph::kInputs)) uses[id].computed = true;
  for (const Table& op : operators) {
    const std::string& name = codes.of(op).name;
    for (const ValueId id : tensor_list(op, slot::op::kOutputs)) {
      uses[id].computed = true;
      if (name == "QUANTIZE") uses[id].converted = true;
    }
    if (name != "QUANTIZE" && name != "DEQUANTIZE") continue;
    for (const ValueId id : tensor_list(op, slot::op::kInputs)) uses[id].converted = true;
  }
  return uses;
}

void SubgraphImport::import_tensors(const std::vector<TensorUse>& uses) {
  for (ValueId id = 0; id < tensors_.size(); ++id) {
    const Table& table = tensors_[id];
    const std::string_view name = table.string(slot::tensor::kName);
    auto [value, decoding] =
        with_context([&] { return fmt::format("tensor {} ({})", id, quote(name)); },
                     [&] { return import_tensor(*file_, table, uses[id]); });
    if (!decoding.steps.empty()) {
      undecoded_.emplace(id, std::move(decoding));
    } else if (table.flag(slot::tensor::kIsVariable) && !uses[id].computed && !value.constant) {
      variables_.emplace(id, Variable{});
    }
    value.name = name;
    graph_.add_value(std::move(value));
  }
}

void SubgraphImport::import_operator(const OperatorCodes::Code& code, const Table& table) {
  OperatorImport op(*this, table);
  code.import(op);
  for (const auto& [tensor, next] : op.state_changes()) write_variable(tensor, next);
}

ValueId SubgraphImport::contents(ValueId tensor) {
  if (auto pending = undecoded_.extract(tensor)) decode(tensor, std::move(pending.mapped()));
  const auto variable = variables_.find(tensor);
  return variable == variables_.end() ? tensor : read_variable(tensor, variable->second);
}

void SubgraphImport::decode(ValueId tensor, Decoding decoding) {
  ValueId input = graph_.add_value(std::move(decoding.stored));
  for (Decoding::Step& step : decoding.steps) {
    for (const ValueId id : step.more_inputs) {
      require(id == kOmitted || (id < tensors_.size() && graph_.value(id).constant),
              "the scales and zero points of tensor {} are no plain constants", tensor);
    }
    const ValueId output = &step == &decoding.steps.back() ? tensor : add_temporary({step.result});
    step.more_inputs.insert(step.more_inputs.begin(), input);
    add_node(std::move(step.op), std::move(step.more_inputs), {output});
    input = output;
  }
}

ValueId SubgraphImport::read_variable(ValueId tensor, Variable& variable) {
  if (variable.current != kOmitted) return variable.current;
  const Value& declared = graph_.value(tensor);
  const TensorType type =
      declared.type.with_shape(declared.default_shape.value_or(declared.type.shape));
  variable = {.handle = add_temporary({DType::kInt32}), .current = add_temporary(type)};
  define_handle(variable.handle, file_->private_resource_key());
  add_node(ops::ReadVariable{.shape = type.shape, .starts_at_zero = true, .tensor = tensor},
           {variable.handle}, {variable.current});
  return variable.current;
}

void SubgraphImport::write_variable(ValueId tensor, ValueId next) {
  const bool is_input = graph_.is_input(tensor) && tensors_[tensor].flag(slot::tensor::kIsVariable);
  if (is_input && !variables_.contains(tensor)) {
    variables_[tensor].handle = add_temporary({DType::kInt32});
    define_handle(variables_[tensor].handle, file_->private_resource_key());
  }
  const auto variable = variables_.find(tensor);
  if (variable == variables_.end()) return;
  variable->second.current = next;
  add_node(ops::AssignVariable{is_input ? std::optional(tensor) : std::nullopt},
           {variable->second.handle, next}, {});
}

void SubgraphImport::add_node(Op op, std::vector<ValueId> inputs, std::vector<ValueId> outputs) {
  graph_.add_node({std::move(op), std::move(inputs), std::move(outputs), origin_});
}

void SubgraphImport::add_copy(ValueId from, ValueId to) {
  const ValueId shape = add_temporary({DType::kInt64});
  add_node(ops::ShapeOf{}, {from}, {shape});
  add_node(ops::Reshape{}, {from, shape}, {to});
}

ValueId SubgraphImport::add_temporary(const TensorType& like) {
  return graph_.add_value({.type = like.with_shape(Shape::unranked())});
}

void SubgraphImport::define_handle(ValueId value, std::int32_t key) {
  Value& handle = graph_.value(value);
  require(!handle.constant && graph_.producer(value) == kNoNode && !graph_.is_input(value),
          "tensor {} is defined twice", value);
  handle.type = {DType::kInt32, {1}};
  handle.default_shape.reset();
  handle.constant = SharedBytes::copy_of<std::int32_t>(std::array{key});
}

}  // namespace neurun::core::tflite
