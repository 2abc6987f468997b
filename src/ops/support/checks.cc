#include "ops/support/checks.h"

#include <vector>

#include "base/error.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {

void expect_arity(const InferContext& context, std::size_t required, std::size_t most) {
  context.expect_inputs(required, most);
  context.expect_outputs(1);
}

void expect_rank_at_least(const InferContext& context, std::size_t input, int rank) {
  require(context.shape(input).rank() >= rank,
          "input {} has the shape {}, but must have at least rank {}", input, context.shape(input),
          rank);
}

void expect_elements(const InferContext& context, std::size_t input, std::int64_t count) {
  require(context.shape(input).elements() == count,
          "input {} has the shape {}, but must have {} element{}", input, context.shape(input),
          count, count == 1 ? "" : "s");
}

void expect_float(const InferContext& context, std::size_t input) {
  require(is_float(context.dtype(input)), "input {} is {}, but must hold floats", input,
          context.dtype(input));
}

void expect_integer(const InferContext& context, std::size_t input) {
  require(is_integer(context.dtype(input)), "input {} is {}, but must hold integers", input,
          context.dtype(input));
}

void expect_numeric(const InferContext& context, std::size_t input) {
  const DType dtype = context.dtype(input);
  require(is_float(dtype) || is_integer(dtype), "input {} is {}, but must hold floats or integers",
          input, dtype);
}

void expect_numeric_or_bool(const InferContext& context, std::size_t input) {
  if (context.dtype(input) != DType::kBool) expect_numeric(context, input);
}

void expect_real(const TensorType& type, std::string_view role) {
  require(is_float(type.dtype) || is_narrow_quantized(type),
          "the {} is {}, but must be a float, or 8 or 16 bits quantized per tensor", role, type);
}

void expect_like_first(const InferContext& context, std::size_t input) {
  context.expect_dtype(input, {context.dtype(0)});
}

void expect_output_like(const InferContext& context, std::size_t input, std::size_t output) {
  context.offer_type(output, context.type(input));
  context.expect_output_dtype(output, {context.dtype(input)});
}

void expect_index_output(const InferContext& context, std::size_t output, std::int64_t largest) {
  context.offer_type(output, DType::kInt64);
  const DType dtype = context.output_type(output).dtype;
  require(is_integer(dtype), "output {} is {}, but must hold integers", output, dtype);
  require(largest <= range_of(dtype).max, "output {} is {}, which cannot hold {}", output, dtype,
          largest);
}

void expect_wide_index_output(const InferContext& context, std::size_t output) {
  context.offer_type(output, DType::kInt64);
  context.expect_output_dtype(output, {DType::kInt32, DType::kInt64});
}

void expect_fill_value(const InferContext& context, std::size_t input) {
  context.offer_type(0, context.type(input));
  context.expect_dtype(input, {context.output_type().dtype});
  expect_elements(context, input, 1);
}

void infer_like_input(InferContext& context) {
  expect_output_like(context, 0);
  context.set_shape(0, context.shape(0));
}

std::vector<std::int64_t> exact_integers(const InferContext& context, std::size_t input,
                                         std::int64_t count) {
  expect_elements(context, input, count);
  return context.integers(input);
}

std::int64_t single_integer(const InferContext& context, std::size_t input) {
  return exact_integers(context, input, 1).front();
}

Shape shape_input(const InferContext& context, std::size_t input) {
  const Shape shape(context.integers(input));
  require(shape.is_concrete(), "input {} holds a negative extent", input);
  shape.check_limits();
  return shape;
}

}  // namespace neurun::core::ops
