#include "ops/recurrent/cell.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

constexpr std::array<std::string_view, 7> kCellActivationNames = {
    "none", "relu", "relu1", "relu6", "tanh", "sign_bit", "sigmoid"};

bool is_symmetric_int8(const TensorType& type) {
  if (type.dtype != DType::kInt8 || !type.is_quantized()) return false;
  const auto& per_axis = type.quant.per_axis;
  if (!per_axis) return type.quant.zero_point == 0;
  return per_axis->axis == 0 &&
         std::ranges::all_of(per_axis->zero_points, [](std::int32_t zero) { return zero == 0; });
}

}  // namespace

std::string_view to_string(CellActivation activation) {
  return kCellActivationNames.at(static_cast<std::size_t>(activation));
}

CellActivation cell_activation(std::int64_t number) {
  require(number >= 0 && number < std::ssize(kCellActivationNames), "there is no activation {}",
          number);
  return static_cast<CellActivation>(number);
}

Sequence::Sequence(const Shape& input, TimeOrder order) : order_(order) {
  require((input.rank() == 2 || input.rank() == 3) && input.last() > 0,
          "the input has the shape {}, but must have rank 2 or 3 and at least one feature", input);
  const bool has_steps = input.rank() == 3;
  batches_ = input[has_steps && order.time_major ? 1 : 0];
  if (has_steps) steps_ = input[order.time_major ? 0 : 1];
}

void Sequence::for_each(FunctionRef<void(std::size_t batch, std::size_t row)> visit) const {
  for (std::int64_t batch = 0; batch < batches_; ++batch) {
    for (std::int64_t nth = 0; nth < steps_; ++nth) visit(batch, row(batch, nth));
  }
}

Shape with_width(Shape shape, std::int64_t width) {
  shape[shape.rank() - 1] = width;
  return shape;
}

void carry_state(InferContext& context, std::size_t state, std::size_t output, std::int64_t batches,
                 std::int64_t width) {
  require(width > 0, "the cell has no units");
  require(context.shape(state).elements() == checked_mul(batches, width),
          "the state (input {}) has the shape {}, but there are {} batches of {}", state,
          context.shape(state), batches, width);
  expect_output_like(context, state, output);
  context.set_shape(output, context.shape(state));
}

void expect_parallel_sequence(const InferContext& context, std::size_t aux) {
  context.expect_shape(aux, with_width(context.shape(0), context.shape(aux).last()));
}

void expect_real_or_hybrid(const InferContext& context) {
  context.expect_dtype(0, {DType::kFloat32, DType::kFloat16});
  for (std::size_t i = 1; i < context.input_count(); ++i) {
    if (!context.has(i)) continue;
    require(is_float(context.dtype(i)) || is_symmetric_int8(context.type(i)),
            "input {} is {}, but must be float, or int8 with a scale and no zero point", i,
            context.type(i));
  }
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    expect_output_like(context, 0, i);
  }
}

}  // namespace neurun::core::ops
