#include "api/nnapi/model_builder.h"

#include <algorithm>
#include <utility>

#include "api/nnapi/memory.h"
#include "api/nnapi/result.h"
#include "import/nnapi/model_translator.h"
#include "import/nnapi/operation_table.h"

namespace neurun::nnapi {
namespace {

void check_constant_size(const OperandType& type, std::size_t length) {
  if (type.code == kOemScalar) return;
  require(type.is_fully_specified(), "a constant cannot be {}, which is not fully specified", type);
  require(length == type.bytes(), "{} takes {} bytes, not {}", type, type.bytes(), length);
}

void make_constant(Operand& operand, core::SharedBytes bytes) {
  operand.lifetime = Lifetime::kConstant;
  operand.constant = std::move(bytes);
}

void check_finished_operand(const Operand& operand) {
  const OperandType& type = operand.type;
  require((type.code == ANEURALNETWORKS_MODEL) == (operand.lifetime == Lifetime::kModel),
          "every MODEL operand, and no other, must be set to a model");
  require(!kQ8PerChannel.has(type.code) || type.per_channel, "its scales have not been set");
  require(!kI32.has(type.code) || (type.scale >= 0 && type.zero_point == 0),
          "TENSOR_INT32 takes no zero point and no negative scale");
}

/// An operand loses its role if it is given a value afterwards, or is left out of a later list.
void check_roles(const Definition& model, const std::vector<std::uint32_t>& listed, Lifetime role) {
  const auto has_role = [&](std::uint32_t index) { return model.operands[index].lifetime == role; };
  require(std::ranges::all_of(listed, has_role), "an input or output of the model has a value");
  require(std::ranges::count(model.operands, role, &Operand::lifetime) == std::ssize(listed),
          "inputs or outputs were identified twice");
}

}  // namespace

void ModelBuilder::require_open() const {
  require_state(state_ == State::kOpen, "the model has been finished");
}

std::shared_ptr<const Definition> ModelBuilder::finished() const {
  require_state(state_ == State::kFinished, "the model has not been finished successfully");
  return model_;
}

Operand& ModelBuilder::open_operand(std::int32_t index) {
  require_open();
  require(index >= 0 && index < std::ssize(model_->operands), "there is no operand {}", index);
  return model_->operands[static_cast<std::size_t>(index)];
}

void ModelBuilder::check_indexes(std::span<const std::uint32_t> indexes) const {
  for (const std::uint32_t index : indexes) {
    require(index < model_->operands.size(), "there is no operand {}", index);
  }
}

void ModelBuilder::check_operation(const Operation& operation) const {
  if (operation.code == kOemOperation) return;
  core::with_context([&] { return operation_name(operation.code); },
                     [&] { return &operation_table().match({*model_, operation}); });
}

void ModelBuilder::add_operand(const ANeuralNetworksOperandType& type) {
  require_open();
  model_->operands.push_back({.type = OperandType(type)});
}

void ModelBuilder::set_value(std::int32_t index, std::span<const std::byte> bytes) {
  Operand& operand = open_operand(index);
  if (bytes.data() == nullptr) {
    operand.lifetime = Lifetime::kOmitted;
    return;
  }
  check_constant_size(operand.type, bytes.size());
  const bool is_small = bytes.size() <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES;
  make_constant(operand,
                is_small ? core::SharedBytes::copy_of(bytes) : core::SharedBytes(bytes, nullptr));
}

void ModelBuilder::set_value(std::int32_t index, const Memory& memory, std::size_t offset,
                             std::size_t length) {
  Operand& operand = open_operand(index);
  check_constant_size(operand.type, length);
  make_constant(operand, memory.constant(offset, length));
}

void ModelBuilder::set_value(std::int32_t index, const ModelBuilder& model) {
  std::shared_ptr<const Definition> value = model.finished();
  Operand& operand = open_operand(index);
  require(value->nesting + 1 < core::Model::kMaxNesting, "models cannot nest {} deep",
          core::Model::kMaxNesting);
  model_->nesting = std::max(model_->nesting, value->nesting + 1);
  operand.lifetime = Lifetime::kModel;
  operand.model = std::move(value);
}

void ModelBuilder::set_per_channel(std::int32_t index,
                                   const ANeuralNetworksSymmPerChannelQuantParams& params) {
  open_operand(index).type.set_per_channel(params);
}

void ModelBuilder::add_operation(std::int32_t code, std::span<const std::uint32_t> inputs,
                                 std::span<const std::uint32_t> outputs) {
  require_open();
  check_indexes(inputs);
  check_indexes(outputs);
  Operation operation{code, {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
  check_operation(operation);
  model_->operations.push_back(std::move(operation));
}

void ModelBuilder::identify(std::span<const std::uint32_t> inputs,
                            std::span<const std::uint32_t> outputs) {
  require_open();
  require(!outputs.empty(), "a model needs an output");
  std::vector<bool> listed(model_->operands.size());
  for (const auto list : {inputs, outputs}) {
    check_indexes(list);
    for (const std::uint32_t index : list) {
      require(model_->operands[index].lifetime == Lifetime::kTemporary && !listed[index],
              "operand {} has a value, or is an input or output already", index);
      listed[index] = true;
    }
  }
  model_->inputs.assign(inputs.begin(), inputs.end());
  model_->outputs.assign(outputs.begin(), outputs.end());
  for (const std::uint32_t index : inputs) model_->operands[index].lifetime = Lifetime::kInput;
  for (const std::uint32_t index : outputs) model_->operands[index].lifetime = Lifetime::kOutput;
}

void ModelBuilder::relax(bool allow) {
  require_open();
  model_->is_relaxed = allow;
}

void ModelBuilder::finish() {
  require_open();
  state_ = State::kInvalid;
  const Definition& model = *model_;
  require(!model.operations.empty(), "the model has no operations");
  for (std::size_t i = 0; i < model.operands.size(); ++i) {
    core::with_context([&] { return fmt::format("operand {}", i); },
                       [&] { check_finished_operand(model.operands[i]); });
  }
  check_roles(model, model.inputs, Lifetime::kInput);
  check_roles(model, model.outputs, Lifetime::kOutput);
  for (const std::uint32_t index : running_order(model)) check_operation(model.operations[index]);
  state_ = State::kFinished;
}

}  // namespace neurun::nnapi
