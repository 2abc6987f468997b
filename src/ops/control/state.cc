#include "ops/control/state.h"

#include <algorithm>

#include "base/error.h"
#include "ops/resources.h"

namespace neurun::core::ops {
namespace {

void expect_handle(const InferContext& context, std::size_t inputs, std::size_t outputs) {
  context.expect_inputs(inputs);
  context.expect_outputs(outputs);
  context.expect_dtype(0, {DType::kInt32});
  require(context.shape(0).elements() == 1, "a handle has one element, not the shape {}",
          context.shape(0));
}

std::int32_t handle_key(TensorView handle) { return handle.as<std::int32_t>()[0]; }

TensorView assigned_variable(const Resources& resources, std::int32_t key) {
  const auto found = resources.variables.find(key);
  require(found != resources.variables.end(), "variable {} is read before it is assigned", key);
  return found->second.view();
}

}  // namespace

void ReadVariable::infer(InferContext& context) const {
  expect_handle(context, 1, 1);
  context.set_shape(
      0,
      shape ? *shape : assigned_variable(context.resources(), handle_key(context.data(0))).shape());
}

void ReadVariable::eval(const EvalContext& context) const {
  const std::int32_t key = handle_key(context.input(0));
  const MutableView output = context.output();
  if (starts_at_zero && !context.resources().variables.contains(key)) {
    const std::int32_t zero = output.dtype() == DType::kInt8 ? output.quant().zero_point : 0;
    std::ranges::fill(output.bytes(), static_cast<std::byte>(zero));
    return;
  }
  const TensorView value = assigned_variable(context.resources(), key);
  require(value.dtype() == output.dtype() && value.shape() == output.shape(),
          "variable {} holds {}, but is read as {}", key, value.type(), output.type());
  std::copy(value.bytes().begin(), value.bytes().end(), output.data());
}

void AssignVariable::infer(InferContext& context) { expect_handle(context, 2, 0); }

void AssignVariable::eval(const EvalContext& context) {
  OwnedTensor& variable = context.resources().variables[handle_key(context.input(0))];
  variable.assign(context.input(1));
}

void TableImport::infer(InferContext& context) {
  expect_handle(context, 3, 0);
  context.expect_dtype(1, {DType::kInt32, DType::kInt64, DType::kString});
  context.expect_shape(2, context.shape(1));
}

void TableImport::eval(const EvalContext& context) {
  context.resources().tables.try_emplace(handle_key(context.input(0)), context.input(1),
                                         context.input(2));
}

void TableFind::infer(InferContext& context) {
  expect_handle(context, 3, 1);
  context.expect_output_dtype(0, {context.dtype(2)});
  require(context.shape(2).elements() > 0, "the default value is empty");
  context.set_shape(0, context.shape(1));
}

void TableFind::eval(const EvalContext& context) {
  const std::int32_t key = handle_key(context.input(0));
  const auto found = context.resources().tables.find(key);
  require(found != context.resources().tables.end(), "table {} is searched before it is filled",
          key);
  const HashTable& table = found->second;
  const TensorView keys = context.input(1);
  const MutableView output = context.output();
  require(table.keys().dtype() == keys.dtype() && table.values().dtype() == output.dtype(),
          "table {} maps {} to {}, not {} to {}", key, table.keys().dtype(), table.values().dtype(),
          keys.dtype(), output.dtype());
  const std::size_t size = size_of(output.dtype());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::optional<std::size_t> position = table.find(keys, i);
    const std::byte* value =
        position ? table.values().data() + (*position * size) : context.input(2).data();
    std::copy_n(value, size, output.data() + (i * size));
  }
}

void TableSize::infer(InferContext& context) {
  expect_handle(context, 1, 1);
  context.expect_output_dtype(0, {DType::kInt64});
  context.set_shape(0, {1});
}

void TableSize::eval(const EvalContext& context) {
  const auto& tables = context.resources().tables;
  const auto found = tables.find(handle_key(context.input(0)));
  context.output().as<std::int64_t>()[0] =
      found == tables.end() ? 0 : static_cast<std::int64_t>(found->second.size());
}

}  // namespace neurun::core::ops
