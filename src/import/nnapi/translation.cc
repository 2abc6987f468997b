#include "import/nnapi/translation.h"

#include <array>
#include <cstring>

#include "import/nnapi/model_translator.h"
#include "ops/convert/convert.h"
#include "ops/support/at_least_1d.h"
#include "ops/tensor/rearrange.h"
#include "tensor/values.h"

namespace neurun::nnapi {

Translation::Translation(ModelTranslator& translator, Scope& scope, std::uint32_t index)
    : OperationView(scope.model, scope.model.operations[index]),
      translator_(translator),
      scope_(scope),
      index_(index) {}

const Fact& Translation::fact(std::size_t input) const {
  return scope_.facts[operation().inputs.at(input)];
}

bool Translation::has(std::size_t input) const {
  return input < input_count() && !fact(input).omitted;
}

ValueId Translation::input(std::size_t index) const {
  require(!fact(index).omitted, "input {} cannot be omitted", index);
  return operation().inputs[index];
}

ValueId Translation::optional_input(std::size_t index) const {
  return has(index) ? input(index) : core::kOmitted;
}

std::vector<ValueId> Translation::inputs(std::size_t first, std::size_t last) const {
  std::vector<ValueId> values;
  for (std::size_t i = first; i < last; ++i) values.push_back(input(i));
  return values;
}

template <class T>
T Translation::scalar(std::size_t input) const {
  const Fact& known = scope_.facts[this->input(input)];
  if (known.value) {
    require(known.value->size() == sizeof(T), "input {} is no scalar of {} bytes", input,
            sizeof(T));
    T value{};
    std::memcpy(&value, known.value->data(), sizeof value);
    return value;
  }
  if (known.model_input) throw NeedsInputs{};
  core::fail(ErrorCode::kUnsupported,
             "input {} is computed by the model, but must be a constant or an input of the model",
             input);
}

std::int32_t Translation::integer(std::size_t input) const { return scalar<std::int32_t>(input); }

float Translation::real(std::size_t input) const {
  if (input_type(input).code != ANEURALNETWORKS_FLOAT16) return scalar<float>(input);
  return core::half_to_float(scalar<std::uint16_t>(input));
}

bool Translation::flag(std::size_t input) const {
  return has(input) && scalar<std::uint8_t>(input) != 0;
}

core::Clamp Translation::clamp(std::size_t input) const {
  static constexpr std::array kClamps = {core::Clamp{}, core::Clamp::relu(), core::Clamp::relu1(),
                                         core::Clamp::relu6()};
  const std::int32_t fuse = integer(input);
  require(fuse >= 0 && fuse < std::ssize(kClamps), "input {} is {}, which is not a FuseCode", input,
          fuse);
  return kClamps[static_cast<std::size_t>(fuse)];
}

ValueId Translation::temporary(DType dtype, core::Quantization quant) {
  return graph().add_value({.type = {dtype, core::Shape::unranked(), std::move(quant)}});
}

ValueId Translation::temporary_like(ValueId other) {
  return temporary(graph().type(other).dtype, graph().type(other).quant);
}

void Translation::add(core::Op op, std::vector<ValueId> from, std::vector<ValueId> to) {
  graph().add_node({std::move(op), std::move(from), std::move(to), index_});
}

ValueId Translation::followed_by(core::Op op, ValueId written, std::vector<ValueId> parameters,
                                 ValueId result) {
  parameters.insert(parameters.begin(), written);
  followers_.push_back({std::move(op), std::move(parameters), {result}, index_});
  return written;
}

void Translation::finish() {
  for (; !followers_.empty(); followers_.pop_back()) graph().add_node(std::move(followers_.back()));
}

ValueId Translation::as_nhwc(ValueId image, bool is_nchw) {
  if (!is_nchw) return image;
  const ValueId order = graph().add_integers(std::array<std::int64_t, 4>{0, 2, 3, 1});
  const ValueId nhwc = temporary_like(image);
  add(ops::Transpose{}, {image, order}, {nhwc});
  return nhwc;
}

ValueId Translation::nhwc_for(ValueId image, bool is_nchw) {
  if (!is_nchw) return image;
  const ValueId order = graph().add_integers(std::array<std::int64_t, 4>{0, 3, 1, 2});
  return followed_by(ops::Transpose{}, temporary_like(image), {order}, image);
}

ValueId Translation::as_float32(ValueId value) {
  if (value == core::kOmitted || graph().type(value).dtype != DType::kFloat16) return value;
  const auto [entry, is_new] = scope_.widened.try_emplace(value);
  if (is_new) {
    entry->second = temporary(DType::kFloat32);
    add(ops::Cast{}, {value}, {entry->second});
  }
  return entry->second;
}

ValueId Translation::float32_for(ValueId result) {
  if (graph().type(result).dtype != DType::kFloat16) return result;
  const ValueId wide = graph().add_value({.type = {DType::kFloat32, graph().type(result).shape}});
  scope_.widened[result] = wide;
  return followed_by(ops::Cast{}, wide, {}, result);
}

void Translation::add_in_float32(core::Op op, std::vector<ValueId> from) {
  add_on_image(std::move(op), std::move(from), false);
}

void Translation::add_on_image(core::Op op, std::vector<ValueId> from, bool is_nchw) {
  for (ValueId& value : from) value = as_float32(value);
  from[0] = as_nhwc(from[0], is_nchw);
  add(std::move(op), std::move(from), {nhwc_for(float32_for(output()), is_nchw)});
}

ValueId Translation::at_least_1d_output() {
  const ValueId result = output();
  if (output_type().rank() > 1) return result;
  return followed_by(ops::AtLeast1D{}, temporary_like(result), {}, result);
}

void Translation::expect_output_quantization(float scale, std::int32_t unsigned_zero_point) const {
  const OperandType& type = output_type();
  if (type.scale == 0) return;
  const bool is_signed = type.code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
  const std::int32_t zero_point = unsigned_zero_point - (is_signed ? 128 : 0);
  require(type.scale == scale && type.zero_point == zero_point,
          "the output must have the scale {} and the zero point {}", scale, zero_point);
}

void Translation::expect_same_quantization(std::size_t input, std::size_t output) const {
  require(input_type(input).tensor_type().quant == output_type(output).tensor_type().quant,
          "output {} must have the scale and zero point of input {}", output, input);
}

std::uint32_t Translation::subgraph(std::size_t input, std::span<const Fact> arguments) {
  return translator_.add_graph(*operand(input).model, arguments);
}

}  // namespace neurun::nnapi
