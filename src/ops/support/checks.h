// Checks that many operations' infer() share. Each throws with the cause. Those about an output
// also give an undeclared one its type; for indexes that is int64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// `required` to `most` inputs, and one output.
void expect_arity(const InferContext& context, std::size_t required, std::size_t most);
inline void expect_arity(const InferContext& context, std::size_t inputs) {
  expect_arity(context, inputs, inputs);
}

void expect_rank_at_least(const InferContext& context, std::size_t input, int rank);
/// In any shape.
void expect_elements(const InferContext& context, std::size_t input, std::int64_t count);

void expect_float(const InferContext& context, std::size_t input);
void expect_integer(const InferContext& context, std::size_t input);
/// Floats or integers.
void expect_numeric(const InferContext& context, std::size_t input);
void expect_numeric_or_bool(const InferContext& context, std::size_t input);
/// Floats, or integers of up to 16 bits that are quantized per tensor.
void expect_real(const TensorType& type, std::string_view role);

/// The input has the element type of input 0.
void expect_like_first(const InferContext& context, std::size_t input);
/// The output has the element type of the input.
void expect_output_like(const InferContext& context, std::size_t input, std::size_t output = 0);
/// The output is an integer type that holds `largest`.
void expect_index_output(const InferContext& context, std::size_t output, std::int64_t largest);
/// int32 or int64.
void expect_wide_index_output(const InferContext& context, std::size_t output = 0);
/// One element of the output's type.
void expect_fill_value(const InferContext& context, std::size_t input);

/// For an output with the element type and the shape of input 0.
void infer_like_input(InferContext& context);

/// The values of an input that must hold exactly `count` integers.
std::vector<std::int64_t> exact_integers(const InferContext& context, std::size_t input,
                                         std::int64_t count);
std::int64_t single_integer(const InferContext& context, std::size_t input);
/// The values of an input that holds a concrete shape.
Shape shape_input(const InferContext& context, std::size_t input);

}  // namespace neurun::core::ops
