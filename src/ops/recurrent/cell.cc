#include "ops/recurrent/cell.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

constexpr std::array<std::string_view, 15> kCellActivationNames = {
    "none",        "relu",         "relu1",  "relu6",      "tanh",
    "sign_bit",    "sigmoid",      "affine", "leaky_relu", "thresholded_relu",
    "scaled_tanh", "hard_sigmoid", "elu",    "softsign",   "softplus"};

bool is_quantized_by_row(const TensorType& type) {
  return is_8_bit(type.dtype) && type.is_quantized() &&
         (!type.quant.per_axis || type.quant.per_axis->axis == 0);
}

}  // namespace

std::string_view to_string(CellActivation activation) {
  return kCellActivationNames.at(static_cast<std::size_t>(activation));
}

CellActivation cell_activation(std::int64_t number) {
  require(number >= 0 && number <= static_cast<std::int64_t>(CellActivation::kSigmoid),
          "there is no activation {}", number);
  return static_cast<CellActivation>(number);
}

Sequence::Sequence(const Shape& input, TimeOrder order) : order_(order) {
  require((input.rank() == 2 || input.rank() == 3) && input.last() > 0,
          "the input has the shape {}, but must have rank 2 or 3 and at least one feature", input);
  const bool has_steps = input.rank() == 3;
  batches_ = input[has_steps && order.time_major ? 1 : 0];
  if (has_steps) steps_ = input[order.time_major ? 0 : 1];
}

void Sequence::check_lengths(std::span<const std::int32_t> lengths) const {
  for (const std::int32_t length : lengths) {
    require(length >= 0 && length <= steps_, "a batch has the length {}, but there are {} steps",
            length, steps_);
  }
}

void Sequence::for_each(FunctionRef<void(std::size_t batch, std::size_t row)> visit,
                        std::span<const std::int32_t> lengths) const {
  check_lengths(lengths);
  for (std::int64_t batch = 0; batch < batches_; ++batch) {
    for (std::int64_t nth = 0; nth < steps_; ++nth) {
      if (lengths.empty() || step(nth) < lengths[batch]) visit(batch, row(batch, nth));
    }
  }
}

Shape with_width(Shape shape, std::int64_t width) {
  shape[shape.rank() - 1] = width;
  return shape;
}

void carry_state(InferContext& context, std::size_t state, std::size_t output, std::int64_t batches,
                 std::int64_t width) {
  require(width > 0, "the cell has no units");
  if (!context.has(state) && is_float(context.dtype(0))) {
    context.set_shape(output, {batches, width});
    return;
  }
  require(context.shape(state).elements() == checked_mul(batches, width),
          "the state (input {}) has the shape {}, but there are {} batches of {}", state,
          context.shape(state), batches, width);
  expect_output_like(context, state, output);
  context.set_shape(output, context.shape(state));
}

void expect_parallel_sequence(const InferContext& context, std::size_t aux) {
  context.expect_shape(aux, with_width(context.shape(0), context.shape(aux).last()));
}

void expect_lengths(const InferContext& context, std::size_t lengths, const Sequence& sequence) {
  if (!context.has(lengths)) return;
  context.expect_dtype(lengths, {DType::kInt32});
  context.expect_shape(lengths, {sequence.batches()});
}

void expect_real_or_hybrid(const InferContext& context, std::size_t lengths) {
  context.expect_dtype(0, {DType::kFloat32, DType::kFloat16});
  for (std::size_t i = 1; i < context.input_count(); ++i) {
    if (!context.has(i) || i == lengths) continue;
    require(is_float(context.dtype(i)) || is_quantized_by_row(context.type(i)),
            "input {} is {}, but must be float, or 8-bit with a scale for all or for each row", i,
            context.type(i));
  }
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    expect_output_like(context, 0, i);
  }
}

}  // namespace neurun::core::ops
