#include "ops/recurrent/lstm.h"

#include "base/error.h"
#include "ops/recurrent/fixed_point.h"

namespace neurun::core::ops {
namespace {

struct LstmSizes {
  std::int64_t units;
  std::int64_t outputs;
};

LstmSizes lstm_sizes(const InferContext& context) {
  constexpr std::size_t kWeights = Lstm::kInputWeights + Lstm::kOutputGate;
  context.expect_rank(kWeights, 2);
  return {context.shape(kWeights)[0],
          context.shape(Lstm::kRecurrentWeights + Lstm::kOutputGate).last()};
}

/// Checks a gate's tensor of a feature that all gates have, or none.
void expect_if(bool wanted, const InferContext& context, std::size_t input, const Shape& shape) {
  if (wanted) {
    context.expect_shape(input, shape);
  } else {
    require(!context.has(input), "input {} is given without the others that belong with it", input);
  }
}

void check_gate_shapes(const InferContext& context, std::size_t gate, LstmSizes sizes) {
  const auto [units, outputs] = sizes;
  const bool exists = gate != Lstm::kInputGate || context.has(Lstm::kInputWeights);
  const std::size_t recurrent = Lstm::kRecurrentWeights + gate;
  const bool diagonal = units == outputs && is_float(context.dtype(Lstm::kInput)) &&
                        context.has(recurrent) && context.shape(recurrent).rank() == 1;
  expect_if(exists, context, Lstm::kInputWeights + gate, {units, context.shape(0).last()});
  expect_if(exists, context, recurrent, diagonal ? Shape{units} : Shape{units, outputs});
  // Converters leave the other tensors of an absent input gate in place. They are not read.
  if (!exists) return;
  context.expect_shape(Lstm::kBiases + gate, {units});
  expect_if(gate != Lstm::kCellGate && context.has(Lstm::peephole_of(Lstm::kOutputGate)), context,
            Lstm::peephole_of(gate), {units});
  expect_if(context.has(Lstm::kNormWeights + Lstm::kForgetGate), context, Lstm::kNormWeights + gate,
            {units});
  const bool has_aux = context.has(Lstm::kAuxInput);
  expect_if(has_aux, context, Lstm::kAuxWeights + gate,
            {units, has_aux ? context.shape(Lstm::kAuxInput).last() : 0});
}

void check_projection_shapes(const InferContext& context, LstmSizes sizes) {
  const bool projects = context.has(Lstm::kProjection);
  require(projects || sizes.units == sizes.outputs,
          "it has {} units and {} outputs, but no projection", sizes.units, sizes.outputs);
  expect_if(projects, context, Lstm::kProjection, {sizes.outputs, sizes.units});
  expect_if(projects && context.has(Lstm::kProjectionBias), context, Lstm::kProjectionBias,
            {sizes.outputs});
}

void check_integer_input(const InferContext& context, std::size_t input) {
  const auto within = [&](std::size_t first, std::size_t end) {
    return input >= first && input < end;
  };
  if (within(Lstm::kBiases, Lstm::kProjection) || input == Lstm::kProjectionBias) {
    context.expect_dtype(input, {DType::kInt32, DType::kInt64});
    return;
  }
  if (within(Lstm::kInputWeights, Lstm::kPeepholes) || input == Lstm::kProjection) {
    context.expect_dtype(input, {DType::kInt8});
  } else if (input == Lstm::kInput || input == Lstm::kOutputState) {
    context.expect_dtype(input, {context.dtype(Lstm::kInput)});
  } else {
    context.expect_dtype(input, {DType::kInt16});
  }
  expect_one_scale(context.type(input), input);
}

void check_integer_types(const InferContext& context, const Lstm::Intermediates& intermediates) {
  const DType dtype = context.dtype(Lstm::kInput);
  context.expect_dtype(Lstm::kInput, {DType::kInt8, DType::kInt16});
  context.expect_output_dtype(0, {dtype});
  require(!context.has(Lstm::kAuxInput), "an integer cell cannot take a second input");
  for (std::size_t input = 0; input < Lstm::kAuxInput; ++input) {
    if (context.has(input)) check_integer_input(context, input);
  }
  integer_bits_of(context.type(Lstm::kCellState));
  const std::int32_t zero_point = intermediates.hidden_zero_point;
  require(intermediates.hidden_scale > 0 &&
              (dtype == DType::kInt8 ? std::in_range<std::int8_t>(zero_point) : zero_point == 0),
          "the hidden state cannot have the scale {} and the zero point {}",
          intermediates.hidden_scale, zero_point);
}

}  // namespace

bool Lstm::has_plain_gates() const {
  return gate_activation.kind == CellActivation::kSigmoid && !state_activation && sum_clip == 0 &&
         !forgets_as_it_admits;
}

void Lstm::infer(InferContext& context) const {
  context.expect_inputs(1, kInputs);
  context.expect_outputs(3);
  context.offer_type(1, context.type(context.has(kOutputState) ? kOutputState : kInput));
  context.offer_type(2, context.type(context.has(kCellState) ? kCellState : kInput));
  require(cell_clip >= 0 && projection_clip >= 0, "the clips {} and {} must not be negative",
          cell_clip, projection_clip);
  const Sequence sequence(context.shape(kInput), order);
  const LstmSizes sizes = lstm_sizes(context);
  for (std::size_t gate = 0; gate < kGates; ++gate) check_gate_shapes(context, gate, sizes);
  check_projection_shapes(context, sizes);
  if (context.has(kAuxInput)) expect_parallel_sequence(context, kAuxInput);
  expect_lengths(context, kLengths, sequence);
  require(!forgets_as_it_admits || context.has(kInputWeights),
          "its forget gate follows an input gate that it lacks");
  if (is_integer(context.dtype(kInput))) {
    require(has_plain_gates() && !context.has(kLengths),
            "an integer cell has plain gates, and takes no lengths");
    check_integer_types(context, intermediates);
  } else {
    expect_real_or_hybrid(context, kLengths);
  }
  context.set_shape(0, with_width(context.shape(kInput), sizes.outputs));
  carry_state(context, kOutputState, 1, sequence.batches(), sizes.outputs);
  carry_state(context, kCellState, 2, sequence.batches(), sizes.units);
}

void Lstm::eval(const EvalContext& context) const {
  if (is_integer(context.input(kInput).dtype())) {
    eval_integer(context);
  } else {
    eval_real(context);
  }
}

}  // namespace neurun::core::ops
