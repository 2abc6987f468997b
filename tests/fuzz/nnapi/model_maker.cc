#include "model_maker.h"

#include <array>
#include <cmath>

#include "import/nnapi/operation_table.h"
#include "tensor/values.h"

namespace neurun::fuzz {
namespace {

constexpr std::uint32_t kMostOperands = 64;

std::int32_t code_among(Choices& choices, nnapi::Types types) {
  std::vector<std::int32_t> codes;
  for (std::int32_t code = 0; code <= ANEURALNETWORKS_MODEL; ++code) {
    if (types.has(code)) codes.push_back(code);
  }
  return codes[choices.below(codes.size())];
}

/// The scales that operations demand come first.
void quantize(Choices& choices, Operand& operand) {
  using namespace nnapi;  // NOLINT(google-build-using-namespace)
  constexpr std::array kScales = {1.0F / 128, 1.0F / 256, 0.125F, 1.0F / 2048, 1.0F, 1e-38F, 3e38F};
  if (kI32.has(operand.code)) operand.scale = kScales[0] * kScales[0];
  if (!(kQ8 | kQ8Symmetric | kQ16Unsigned | kQ16Symmetric).has(operand.code)) return;
  operand.scale = kScales[choices.below(kScales.size())];
  const std::int32_t zero_point = choices.PickValueInArray({0, -128, 127});
  if (kQ8.has(operand.code))
    operand.zero_point = zero_point + (kQ8Unsigned.has(operand.code) ? 128 : 0);
}

double make_real(Choices& choices) {
  if (!choices.rarely()) return choices.integer() / (choices.ConsumeBool() ? 4.0 : 1.0);
  return choices.PickValueInArray<double>({std::nan(""), HUGE_VAL, -HUGE_VAL, 1e-40, 3e38, -0.0});
}

}  // namespace

std::int32_t Choices::integer() {
  if (rarely()) return PickValueInArray({INT32_MAX, INT32_MIN, INT32_MAX - 1, 65536, 255, -9, 15});
  return PickValueInArray({1, 0, 2, 3, -1, 4, -2, 6});
}

std::vector<std::byte> make_elements(Choices& choices, const Operand& operand) {
  core::TensorType type = nnapi::OperandType(operand.type()).tensor_type();
  type.quant = {};
  std::vector<double> values(static_cast<std::size_t>(type.shape.elements()));
  // A short pattern that repeats, so that large tensors leave choices for what follows.
  const std::size_t period = 1 + choices.below(8);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i >= period) {
      values[i] = values[i - period];
    } else {
      values[i] = core::is_float(type.dtype) ? make_real(choices) : choices.integer();
    }
  }
  std::vector<std::byte> bytes(type.bytes());
  core::write_reals({type, bytes.data()}, values);
  return bytes;
}

ModelMaker::ModelMaker(Choices& choices, int depth)
    : choices_(choices),
      depth_(depth),
      usual_extent_(choices.PickValueInArray({1U, 2U, 4U, 3U})),
      model_(nullptr, ANeuralNetworksModel_free) {
  ANeuralNetworksModel* created = nullptr;
  ANeuralNetworksModel_create(&created);
  model_.reset(created);
}

std::vector<Operand> ModelMaker::operands_of(const Indexes& indexes) const {
  std::vector<Operand> operands;
  for (const std::uint32_t index : indexes) operands.push_back(operands_[index]);
  return operands;
}

Operand ModelMaker::make_operand(const nnapi::Slot& slot, nnapi::Types& main) {
  Operand operand{.code = code_among(choices_, types_of(slot, main))};
  if (slot.kind == nnapi::Slot::Kind::kMain) main = nnapi::Types::of(operand.code);
  if (!nnapi::kAnyTensor.has(operand.code)) return operand;
  const std::size_t most = std::min<std::size_t>(slot.max_rank, 5);
  operand.dimensions.assign(slot.min_rank + choices_.below(most - slot.min_rank + 1),
                            usual_extent_);
  while (choices_.below(3) == 2) {
    operand.dimensions[choices_.below(operand.dimensions.size())] = 1 + choices_.below(9);
  }
  quantize(choices_, operand);
  return operand;
}

std::uint32_t ModelMaker::add(const Operand& operand, bool hide_dimensions) {
  Operand declared = operand;
  const bool per_channel = nnapi::kQ8PerChannel.has(operand.code);
  if (hide_dimensions && !per_channel) declared.dimensions.clear();
  const ANeuralNetworksOperandType type = declared.type();
  ANeuralNetworksModel_addOperand(model(), &type);
  const auto index = static_cast<std::uint32_t>(operands_.size());
  operands_.push_back(operand);
  if (per_channel) {
    const auto axis = choices_.below(operand.dimensions.size());
    const std::vector<float> scales(operand.dimensions[axis], 0.5F);
    const ANeuralNetworksSymmPerChannelQuantParams parameters{axis, operand.dimensions[axis],
                                                              scales.data()};
    ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model(), index, &parameters);
  }
  return index;
}

/// A constant, an input, an earlier result of the same type, or nothing.
std::uint32_t ModelMaker::source(const Operand& operand) {
  const std::uint32_t way = choices_.below(8);
  for (auto it = results_.rbegin(); way >= 5 && it != results_.rend(); ++it) {
    if (operands_[*it].code == operand.code) return *it;
  }
  if (way >= 3 && depth_ == 0) return inputs_.emplace_back(add(operand, way == 4));
  const std::uint32_t index = add(operand, false);
  const auto& bytes = constants_.emplace_back(way == 2 ? std::vector<std::byte>()
                                                       : make_elements(choices_, operand));
  ANeuralNetworksModel_setOperandValue(model(), index, bytes.data(), bytes.size());
  return index;
}

std::uint32_t ModelMaker::result(const Operand& operand) {
  return add(operand, !choices_.rarely());
}

std::vector<nnapi::Slot> ModelMaker::slots_of(const std::vector<nnapi::Slot>& slots) {
  std::vector<nnapi::Slot> chosen;
  for (std::uint32_t count = 1; count <= kMostOperands; ++count) {
    if (auto expanded = nnapi::expand(slots, count)) {
      chosen = std::move(*expanded);
      if (!choices_.ConsumeBool()) break;
    }
  }
  return chosen;
}

void ModelMaker::add_operation(std::int32_t code, const Indexes& inputs, const Indexes& outputs) {
  ANeuralNetworksModel_addOperation(model(), code, static_cast<std::uint32_t>(inputs.size()),
                                    inputs.data(), static_cast<std::uint32_t>(outputs.size()),
                                    outputs.data());
  results_.insert(results_.end(), outputs.begin(), outputs.end());
}

void ModelMaker::add_any_operation() {
  const auto code = static_cast<std::int32_t>(choices_.below(nnapi::kOperationCount));
  if (code == ANEURALNETWORKS_IF || code == ANEURALNETWORKS_WHILE) {
    if (depth_ < 2) add_control_flow(code);
    return;
  }
  const auto& forms = nnapi::operation_table().mappings(code);
  const nnapi::Signature& signature = forms[choices_.below(forms.size())].signature;
  nnapi::Types main = signature.main_types;
  Indexes inputs;
  Indexes outputs;
  for (const auto& slot : slots_of(signature.inputs))
    inputs.push_back(source(make_operand(slot, main)));
  for (const auto& slot : slots_of(signature.outputs))
    outputs.push_back(result(make_operand(slot, main)));
  add_operation(code, inputs, outputs);
}

ModelMaker& ModelMaker::child() {
  return *children_.emplace_back(std::make_unique<ModelMaker>(choices_, depth_ + 1));
}

std::uint32_t ModelMaker::refer_to(ModelMaker& callee) {
  callee.identify();
  ANeuralNetworksModel_finish(callee.model());
  const std::uint32_t index = add({.code = ANEURALNETWORKS_MODEL}, false);
  ANeuralNetworksModel_setOperandValueFromModel(model(), index, callee.model());
  return index;
}

/// The called models take two float tensors. A body computes at will and gives one back.
void ModelMaker::add_control_flow(std::int32_t code) {
  nnapi::Types main = nnapi::kF32;
  const Operand value = make_operand(nnapi::kT, main);
  const Operand truth{.code = ANEURALNETWORKS_TENSOR_BOOL8, .dimensions = {1}};
  const auto callee = [&](bool is_condition) {
    ModelMaker& inner = child();
    inner.inputs_ = inner.results_ = {inner.add(value, true), inner.add(value, true)};
    if (choices_.ConsumeBool()) inner.add_any_operation();
    const Indexes sides = {inner.inputs_[0], inner.source(value)};
    inner.outputs_ = {is_condition ? inner.add(truth, false) : inner.result(value)};
    inner.add_operation(is_condition ? ANEURALNETWORKS_LESS : ANEURALNETWORKS_POW, sides,
                        inner.outputs_);
    return refer_to(inner);
  };
  Indexes inputs = {callee(code == ANEURALNETWORKS_WHILE), callee(false), source(value),
                    source(value)};
  if (code == ANEURALNETWORKS_IF) inputs.insert(inputs.begin(), source(truth));
  add_operation(code, inputs, {result(value)});
}

void ModelMaker::identify() {
  const std::uint32_t nothing = 0;
  ANeuralNetworksModel_identifyInputsAndOutputs(model(), static_cast<std::uint32_t>(inputs_.size()),
                                                inputs_.empty() ? &nothing : inputs_.data(),
                                                static_cast<std::uint32_t>(outputs_.size()),
                                                outputs_.data());
}

void ModelMaker::describe() {
  for (std::uint32_t left = 1 + choices_.below(4); left > 0; --left) add_any_operation();
  for (const std::uint32_t index : results_) {
    if (index == results_.back() || !choices_.ConsumeBool()) outputs_.push_back(index);
  }
  identify();
}

}  // namespace neurun::fuzz
