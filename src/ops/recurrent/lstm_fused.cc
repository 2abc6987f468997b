// The LSTM step whose gates share one matrix.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/real_math.h"

namespace neurun::core::ops {
namespace {

enum FusedInput : std::uint8_t { kFusedInput, kFusedOutput, kFusedWeights, kFusedBias, kFusedCell };
constexpr int kFusedCellBits = 4;
constexpr int kFusedInputBits = 7;
constexpr std::int32_t kFusedZeroPoint = 128;

/// Fills output 2 with the rows of the input and the last output, side by side.
void join_input_and_output(const EvalContext& context) {
  const std::size_t batches = context.input(kFusedInput).shape()[0];
  std::byte* out = context.output(2).data();
  for (std::size_t batch = 0; batch < batches; ++batch) {
    for (const FusedInput part : {kFusedInput, kFusedOutput}) {
      const std::size_t bytes = context.input(part).bytes().size() / batches;
      out = std::copy_n(context.input(part).data() + batch * bytes, bytes, out);
    }
  }
}

/// Calls f(place in the state, place of its input gate in the sums, distance between gates).
void for_each_unit(const EvalContext& context, auto&& f) {
  const std::size_t units = context.output().shape()[1];
  for (std::size_t i = 0; i < context.output().size(); ++i) {
    f(i, i / units * 4 * units + i % units, units);
  }
}

void fused_real_step(const EvalContext& context) {
  const std::size_t rows = context.input(kFusedBias).size();
  const std::size_t width = context.output(2).shape()[1];
  const Floats joined(context.output(2));
  const Floats weights(context.input(kFusedWeights));
  const std::span<float> sums = context.output(3).as<float>();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = dot(joined.row(i / rows, width), weights.row(i % rows, width).data()) +
              context.input(kFusedBias).as<float>()[i % rows];
  }
  for_each_unit(context, [&](std::size_t i, std::size_t first, std::size_t units) {
    const auto sigmoid = [&](std::size_t gate) {
      return activate(CellActivation::kSigmoid, sums[first + gate * units]);
    };
    const float cell = sigmoid(0) * std::tanh(sums[first + units]) +
                       sigmoid(2) * context.input(kFusedCell).as<float>()[i];
    context.output(1).as<float>()[i] = cell;
    context.output(0).as<float>()[i] = sigmoid(3) * std::tanh(cell);
  });
}

void fused_integer_sums(const EvalContext& context) {
  const TensorView bias = context.input(kFusedBias);
  const TensorView weights = context.input(kFusedWeights);
  const std::size_t width = weights.shape()[1];
  const Multiplier rescale(
      std::ldexp(double{weights.quant().scale}, kGateFractionBits - kFusedInputBits));
  const std::span<std::int16_t> sums = context.output(3).as<std::int16_t>();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const auto values = context.output(2).as<std::uint8_t>().subspan(i / bias.size() * width);
    const auto row = weights.as<std::uint8_t>().subspan(i % bias.size() * width);
    std::int64_t sum = bias.as<std::int32_t>()[i % bias.size()];
    for (std::size_t k = 0; k < width; ++k) {
      sum += std::int64_t{values[k] - kFusedZeroPoint} * (row[k] - weights.quant().zero_point);
    }
    sums[i] = saturate_to<std::int16_t>(rescale(sum));
  }
}

/// By a factor with 15 bits after the point. Halves round up.
std::int64_t fraction_of(std::int64_t value, std::int16_t factor) {
  return (value * factor + (1 << 14)) >> 15;
}

void fused_integer_step(const EvalContext& context) {
  fused_integer_sums(context);
  const std::span<std::int16_t> sums = context.output(3).as<std::int16_t>();
  for_each_unit(context, [&](std::size_t i, std::size_t first, std::size_t units) {
    const auto sigmoid = [&](std::size_t gate) {
      return fixed_sigmoid(sums[first + gate * units]);
    };
    const std::int64_t fresh = fraction_of(fixed_tanh(sums[first + units]), sigmoid(0));
    const std::int64_t kept =
        fraction_of(context.input(kFusedCell).as<std::int16_t>()[i], sigmoid(2));
    const auto cell = saturate_to<std::int16_t>(rounding_shift(fresh, kFusedCellBits) + kept);
    const std::int16_t squashed = fixed_tanh(saturate_to<std::int16_t>(std::int64_t{cell} * 2));
    context.output(1).as<std::int16_t>()[i] = cell;
    context.output(0).as<std::uint8_t>()[i] = saturate_to<std::uint8_t>(
        kFusedZeroPoint + rounding_shift(fraction_of(squashed, sigmoid(3)), 8));
  });
}

void check_fused_types(const InferContext& context) {
  context.expect_dtype(kFusedInput, {DType::kFloat32, DType::kUInt8});
  const DType narrow = context.dtype(kFusedInput);
  const bool real = narrow == DType::kFloat32;
  const DType wide = real ? narrow : DType::kInt16;
  context.expect_dtype(kFusedOutput, {narrow});
  context.expect_dtype(kFusedWeights, {narrow});
  context.expect_dtype(kFusedBias, {real ? narrow : DType::kInt32});
  context.expect_dtype(kFusedCell, {wide});
  for (std::size_t i = 0; i < 4; ++i) context.expect_output_dtype(i, {i % 2 == 0 ? narrow : wide});
  if (real) return;
  expect_one_scale(context.type(kFusedWeights), kFusedWeights);
  require(integer_bits_of(context.output_type(1)) == kFusedCellBits,
          "the cell state is {}, but must have the scale 2^-11", context.output_type(1));
}

}  // namespace

void FusedLstmStep::infer(InferContext& context) {
  context.expect_inputs(5);
  context.expect_outputs(4);
  check_fused_types(context);
  context.expect_rank(kFusedInput, 2);
  const std::int64_t batches = context.shape(kFusedInput)[0];
  const std::int64_t units = context.shape(kFusedOutput).last();
  const std::int64_t width = context.shape(kFusedInput)[1] + units;
  context.expect_shape(kFusedOutput, {batches, units});
  context.expect_shape(kFusedWeights, {4 * units, width});
  context.expect_shape(kFusedBias, {4 * units});
  carry_state(context, kFusedOutput, 0, batches, units);
  carry_state(context, kFusedCell, 1, batches, units);
  context.set_shape(2, {batches, width});
  context.set_shape(3, {batches, 4 * units});
}

void FusedLstmStep::eval(const EvalContext& context) {
  join_input_and_output(context);
  if (context.output().dtype() == DType::kFloat32) {
    fused_real_step(context);
  } else {
    fused_integer_step(context);
  }
}

}  // namespace neurun::core::ops
