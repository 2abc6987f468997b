#include "ops/nn/block_weights.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/support/addresses.h"
#include "ops/support/checks.h"
#include "ops/support/hybrid.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Checks the three inputs from `codes` on, and gives the number of rows.
std::int64_t expect_block_matrix(const InferContext& context, const BlockFormat& format,
                                 std::size_t codes) {
  context.expect_output_dtype(0, {DType::kFloat32});
  require(format.bits == 2 || format.bits == 4 || format.bits == 8,
          "codes have 2, 4 or 8 bits, and not {}", format.bits);
  require(std::min(format.depth, format.block) > 0 &&
              std::max(format.depth, format.block) <= Shape::kMaxElements,
          "there cannot be rows of {} weights in blocks of {}", format.depth, format.block);
  context.expect_dtype(codes, {DType::kUInt8});
  context.expect_rank(codes, 2);
  const Shape& stored = context.shape(codes);
  require(stored[1] * 8 >= format.depth * format.bits, "{} bytes cannot hold {} codes of {} bits",
          stored[1], format.depth, format.bits);
  const Shape blocks{stored[0], format.blocks()};
  context.expect_dtype(codes + 1, {DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  context.expect_shape(codes + 1, blocks);
  if (context.has(codes + 2)) {
    context.expect_dtype(codes + 2, {DType::kInt8, DType::kUInt8, DType::kFloat32, DType::kFloat16,
                                     DType::kBFloat16});
    context.expect_shape(codes + 2, blocks);
  }
  return stored[0];
}

/// The numbers that a matrix stores in one row.
std::vector<double> stored_row(TensorView matrix, std::int64_t row) {
  const TensorType type{matrix.dtype(), {matrix.shape()[1]}};
  return read_reals({type, matrix.data() + static_cast<std::size_t>(row) * type.bytes()});
}

void decode_block_row(const EvalContext& context, const BlockFormat& format, std::size_t codes,
                      std::int64_t row, float* weights) {
  const TensorView stored = context.input(codes);
  const std::uint8_t* bytes = stored.as<std::uint8_t>().data() + row * stored.shape()[1];
  const std::vector<double> scales = stored_row(context.input(codes + 1), row);
  const std::vector<double> zero_points =
      context.has(codes + 2) ? stored_row(context.input(codes + 2), row)
                             : std::vector<double>(scales.size(), format.middle_code());
  const int sign = format.is_signed ? 1 << (format.bits - 1) : 0;
  for (std::int64_t start = 0, block = 0; start < format.depth; start += format.block, ++block) {
    const auto scale = static_cast<float>(scales[block]);
    const auto zero_point = static_cast<float>(zero_points[block]);
    for (std::int64_t i = start; i < std::min(start + format.block, format.depth); ++i) {
      const std::int64_t bit = i * format.bits;
      const int field = (bytes[bit / 8] >> (bit % 8)) & ((1 << format.bits) - 1);
      weights[i] = (static_cast<float>((field ^ sign) - sign) - zero_point) * scale;
    }
  }
}

/// The input as the product sees it.
std::vector<double> block_product_input(const BlockMatMul& op, std::span<const float> input) {
  std::vector<double> seen(input.begin(), input.end());
  if (op.hybrid == InputQuantization::kNone) return seen;
  const auto depth = static_cast<std::size_t>(op.format.depth);
  const auto batch = op.hybrid_by_block ? static_cast<std::size_t>(op.format.block) : depth;
  std::vector<std::int16_t> steps;
  for (std::size_t start = 0; start < input.size(); start += steps.size()) {
    steps.resize(std::min(batch, depth - start % depth));
    const double scale = quantize_steps(input.subspan(start, steps.size()), op.hybrid, steps);
    for (std::size_t i = 0; i < steps.size(); ++i) seen[start + i] = steps[i] * scale;
  }
  return seen;
}

}  // namespace

void BlockMatMul::infer(InferContext& context) const {
  expect_arity(context, 3, kBlockBiasInput + 1);
  context.expect_dtype(0, {DType::kFloat32});
  require(!hybrid_by_block || hybrid == InputQuantization::kSymmetric,
          "only symmetric quantization of the input can go by block");
  const std::int64_t rows = expect_block_matrix(context, format, kCodesInput);
  if (context.has(kBlockBiasInput)) {
    context.expect_dtype(kBlockBiasInput, {DType::kFloat32});
    expect_elements(context, kBlockBiasInput, rows);
  }
  Shape shape = context.shape(0);
  require(shape.rank() > 0 && shape.last() == format.depth,
          "rows of {} weights do not fit the input {}", format.depth, shape);
  shape[shape.rank() - 1] = rows;
  context.set_shape(0, shape);
}

void BlockMatMul::eval(const EvalContext& context) const {
  const std::vector<double> input = block_product_input(*this, context.input(0).as<float>());
  const std::int64_t rows = context.input(kCodesInput).shape()[0];
  const auto output = context.output().as<float>();
  std::vector<float> weights(static_cast<std::size_t>(format.depth));
  for (std::int64_t row = 0; row < rows; ++row) {
    decode_block_row(context, format, kCodesInput, row, weights.data());
    const double bias =
        context.has(kBlockBiasInput) ? context.input(kBlockBiasInput).as<float>()[row] : 0;
    for (std::int64_t batch = 0; batch < std::ssize(output) / rows; ++batch) {
      const double* from = input.data() + batch * format.depth;
      double sum = 0;
      for (std::int64_t i = 0; i < format.depth; ++i) sum += from[i] * weights[i];
      output[batch * rows + row] = static_cast<float>(clamp.apply(sum + bias));
    }
  }
}

void BlockGather::infer(InferContext& context) const {
  expect_arity(context, 3, kBlockZeroPointsInput + 1);
  expect_integer(context, 0);
  expect_block_matrix(context, format, kCodesInput);
  Shape shape = context.shape(0);
  shape.push_back(format.depth);
  context.set_shape(0, shape);
}

void BlockGather::eval(const EvalContext& context) const {
  const std::int64_t rows = context.input(kCodesInput).shape()[0];
  float* to = context.output().as<float>().data();
  for (const std::int64_t index : read_integers(context.input(0))) {
    decode_block_row(context, format, kCodesInput, index_within(index, rows, counts_back), to);
    to += format.depth;
  }
}

void BlockDecode::infer(InferContext& context) const {
  expect_arity(context, 2, 3);
  context.set_shape(0, {expect_block_matrix(context, format, 0), format.depth});
}

void BlockDecode::eval(const EvalContext& context) const {
  float* to = context.output().as<float>().data();
  for (std::int64_t row = 0; row < context.output().shape()[0]; ++row) {
    decode_block_row(context, format, 0, row, to + row * format.depth);
  }
}

}  // namespace neurun::core::ops
