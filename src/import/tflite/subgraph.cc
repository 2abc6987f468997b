#include "import/tflite/subgraph.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "import/tflite/schema.h"
#include "ops/control/state.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::tflite {

SubgraphImport::SubgraphImport(FileImport& file, const Table& table, SubgraphNeeds& needs)
    : file_(&file),
      table_(table),
      needs_(&needs),
      tensors_(table.tables(slot::subgraph::kTensors)) {}

Graph SubgraphImport::run() && {
  const bool circle = file_->is_circle();
  if (circle && table_.choice(slot::subgraph::kCircleDataFormat) != 0) {
    fail(ErrorCode::kUnsupported, "circle's retired CHANNELS_FIRST format is not supported");
  }
  attempt([] { return std::string("its table"); },
          [&] {
            table_.refuse_later_fields(
                circle ? slot::subgraph::kCircleKnown : slot::subgraph::kKnown, "SubGraph");
          });
  graph_.name = table_.string(slot::subgraph::kName);
  const std::vector<Table> operators = table_.tables(slot::subgraph::kOperators);
  for (const Table& op : operators) {
    const OperatorCodes::Code& code = file_->codes().of(op);
    if (code.import) continue;
    file_->flat().charge(code.name.size());
    needs_->obstacles.add_operator(code);
  }
  import_tensors(find_uses(operators));
  graph_.set_inputs(tensor_list(table_, slot::subgraph::kInputs));
  for (std::uint32_t index = 0; index < operators.size(); ++index) {
    origin_ = index;
    const OperatorCodes::Code& code = file_->codes().of(operators[index]);
    if (!code.import) continue;
    attempt([&] { return fmt::format("operation {} ({})", index, code); },
            [&] { import_operator(code, operators[index]); });
  }
  graph_.set_outputs(tensor_list(table_, slot::subgraph::kOutputs));
  if (!needs_->obstacles.empty()) return std::move(graph_);
  for (const ValueId output : graph_.outputs()) {
    const ValueId last = contents(output);
    const bool undefined = graph_.producer(output) == kNoNode && !graph_.is_input(output);
    if (last != output && undefined) add_copy(last, output);
  }
  return std::move(graph_);
}

void SubgraphImport::attempt(FunctionRef<std::string()> place, FunctionRef<void()> step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kUnsupported) {
      needs_->obstacles.add(place(), error.what());
    } else if (needs_->obstacles.empty()) {  // Otherwise it may just follow from one of them.
      fail(error.code(), "{}: {}", place(), error.what());
    }
  }
}

std::uint32_t SubgraphImport::add_callee(std::int32_t subgraph) {
  const std::uint32_t index = file_->graph_index(subgraph);
  needs_->callees.push_back(static_cast<std::size_t>(subgraph));
  return index;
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

std::vector<TensorUse> SubgraphImport::find_uses(const std::vector<Table>& operators) const {
  std::vector<TensorUse> uses(tensors_.size());
  for (const ValueId id : tensor_list(table_, slot::subgraph::kInputs)) uses[id].computed = true;
  for (const Table& op : operators) {
    const std::string& name = file_->codes().of(op).name;
    for (const ValueId id : tensor_list(op, slot::op::kOutputs)) {
      uses[id].computed = true;
      if (name == "QUANTIZE") uses[id].converted = true;
    }
    if (name == "FULLY_CONNECTED") {
      // With weights in blocks it computes in floats, so its bias is dequantized.
      const std::vector<ValueId> inputs = tensor_list(op, slot::op::kInputs, /*optional=*/true);
      if (inputs.size() > 2 && inputs[1] != kOmitted && inputs[2] != kOmitted &&
          is_quantized_in_blocks(tensors_[inputs[1]])) {
        uses[inputs[2]].converted = true;
      }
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
    ImportedTensor imported{{.type = {DType::kUInt8, Shape::unranked()}}};  // If it is unsupported.
    attempt([&] { return fmt::format("tensor {} ({})", id, quote(name)); },
            [&] { imported = import_tensor(*file_, table, uses[id]); });
    auto& [value, decoding] = imported;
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
  OperatorImport op(*this, table, code.version);
  code.import(op);
  op.refuse_unread_options();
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
    for (ValueId& id : step.more_inputs) {
      require(id == kOmitted || (id < tensors_.size() && graph_.value(id).constant),
              "the scales and zero points of tensor {} are no plain constants", tensor);
      if (id != kOmitted) id = for_each_block(id, step.blocks);
    }
    const ValueId output = &step == &decoding.steps.back() ? tensor : add_temporary({step.result});
    step.more_inputs.insert(step.more_inputs.begin(), input);
    add_node(std::move(step.op), std::move(step.more_inputs), {output});
    input = output;
  }
}

// A scale or zero point may be shared by the blocks along an axis.
ValueId SubgraphImport::for_each_block(ValueId parameter, const Shape& blocks) {
  const TensorType type = graph_.type(parameter);
  const auto spreads = [](std::int64_t given, std::int64_t count) {
    return given == count || given == 1;
  };
  if (type.shape == blocks || !std::ranges::equal(type.shape, blocks, spreads)) return parameter;
  const ValueId repeated = add_temporary(type);
  add_node(ops::BroadcastTo{}, {parameter, graph_.add_integers({blocks.begin(), blocks.end()})},
           {repeated});
  return repeated;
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
