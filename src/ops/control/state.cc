#include "ops/control/state.h"

#include <algorithm>

#include "base/error.h"
#include "ops/resources.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

void expect_handle(const InferContext& context, std::size_t inputs, std::size_t outputs,
                   std::size_t optional_inputs = 0) {
  context.expect_inputs(inputs, inputs + optional_inputs);
  context.expect_outputs(outputs);
  context.expect_dtype(0, {DType::kInt32});
  require(context.shape(0).elements() == 1, "a handle has one element, not the shape {}",
          context.shape(0));
}

std::int32_t handle_key(TensorView handle) { return handle.as<std::int32_t>()[0]; }

TensorView assigned_variable(const Resources& resources, std::int32_t key) {
  const OwnedTensor* variable = resources.variable(key);
  require(variable != nullptr, "variable {} is read before it is assigned", key);
  return variable->view();
}

}  // namespace

void ReadVariable::infer(InferContext& context) const {
  expect_handle(context, 1, 1, 1);
  context.offer_type(0, DType::kFloat32);
  if (context.has(1)) return context.set_shape(0, context.shape(1));
  context.set_shape(
      0,
      shape ? *shape : assigned_variable(context.resources(), handle_key(context.data(0))).shape());
}

void ReadVariable::eval(const EvalContext& context) const {
  const std::int32_t key = handle_key(context.input(0));
  const MutableView output = context.output();
  if (starts_at_zero && context.resources().variable(key) == nullptr) {
    fill_with_zeros(output);
    return;
  }
  const TensorView value = assigned_variable(context.resources(), key);
  require(value.dtype() == output.dtype() && value.shape() == output.shape(),
          "variable {} holds {}, but is read as {}", key, value.type(), output.type());
  std::copy(value.bytes().begin(), value.bytes().end(), output.data());
  if (output.dtype() != DType::kString) return;
  for (std::string_view& text : output.as<std::string_view>())
    text = context.resources().keep(text);
}

void AssignVariable::infer(InferContext& context) { expect_handle(context, 2, 0); }

void AssignVariable::eval(const EvalContext& context) {
  context.resources().assign(handle_key(context.input(0)), context.input(1));
}

void TableImport::infer(InferContext& context) {
  expect_handle(context, 3, 0);
  context.expect_dtype(1, {DType::kInt32, DType::kInt64, DType::kString});
  context.expect_shape(2, context.shape(1));
}

void TableImport::eval(const EvalContext& context) {
  context.resources().fill_table(handle_key(context.input(0)), context.input(1), context.input(2));
}

void TableFind::infer(InferContext& context) {
  expect_handle(context, 3, 1);
  expect_output_like(context, 2);
  require(context.shape(2).elements() > 0, "the default value is empty");
  context.set_shape(0, context.shape(1));
}

void TableFind::eval(const EvalContext& context) {
  const std::int32_t key = handle_key(context.input(0));
  const HashTable* found = context.resources().table(key);
  require(found != nullptr, "table {} is searched before it is filled", key);
  const HashTable& table = *found;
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
  const HashTable* table = context.resources().table(handle_key(context.input(0)));
  context.output().as<std::int64_t>()[0] =
      table == nullptr ? 0 : static_cast<std::int64_t>(table->size());
}

}  // namespace neurun::core::ops
