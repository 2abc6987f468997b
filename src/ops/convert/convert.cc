#include "ops/convert/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/encoding.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

using ComplexPair = std::array<float, 2>;

/// The stored numbers; of complex ones, the real parts.
std::vector<double> read_stored(TensorView tensor) {
  if (tensor.dtype() != DType::kComplex64) {
    const TensorType stored{tensor.dtype(), tensor.shape()};
    return read_reals({stored, tensor.data()});
  }
  std::vector<double> values;
  values.reserve(tensor.size());
  for (const ComplexPair& number : tensor.as<ComplexPair>()) values.push_back(number[0]);
  return values;
}

void write_stored(MutableView tensor, std::vector<double> values) {
  if (tensor.dtype() == DType::kComplex64) {
    std::transform(values.begin(), values.end(), tensor.as<ComplexPair>().begin(),
                   [](double real) { return ComplexPair{static_cast<float>(real), 0}; });
    return;
  }
  if (is_integer(tensor.dtype())) {
    for (double& value : values) value = std::trunc(value);
  }
  const TensorType stored{tensor.dtype(), tensor.shape()};
  write_reals({stored, tensor.data()}, values);
}

void expect_no_strings(const InferContext& context) {
  require(context.dtype(0) != DType::kString && context.output_type().dtype != DType::kString,
          "strings cannot be converted");
}

void expect_converted(const InferContext& context, std::optional<DType> to) {
  context.offer_type(0, to.value_or(context.dtype(0)));
  if (to) context.expect_output_dtype(0, {*to});
}

}  // namespace

void Quantize::infer(InferContext& context) const {
  expect_arity(context, 1);
  require(is_float(context.dtype(0)) || context.type(0).is_quantized(),
          "the input is {}, but must be a float or quantized", context.type(0));
  context.expect_output_dtype(
      0, {DType::kInt8, DType::kUInt8, DType::kInt16, DType::kUInt16, DType::kInt32});
  require(context.output_type().is_quantized(), "the output has no scale");
  context.set_shape(0, context.shape(0));
}

void Quantize::eval(const EvalContext& context) const {
  quantize(context.input(0), context.output(), to_even);
}

Quantization DynamicQuantize::for_range(float low, float high) {
  const float step = (high - low) / 255;
  if (step == 0) return {1};
  if (std::isinf(step)) return {NAN};
  return {step, static_cast<std::int32_t>(std::nearbyint(std::min(-low / step, 255.0F)))};
}

void DynamicQuantize::infer(InferContext& context) const {
  context.expect_inputs(1);
  context.expect_outputs(3);
  context.expect_output_dtype(0, {DType::kUInt8});
  context.expect_output_dtype(1, {DType::kFloat32});
  context.expect_output_dtype(2, {DType::kUInt8});
  context.expect_dtype(0, {DType::kFloat32});
  context.set_shape(0, context.shape(0));
  context.set_shape(1, {});
  context.set_shape(2, {});
}

void DynamicQuantize::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  float low = 0;
  float high = 0;
  bool is_finite = true;
  for (const float value : input.as<float>()) {
    low = std::min(low, value);
    high = std::max(high, value);
    is_finite = is_finite && std::isfinite(value);
  }
  const TensorType steps{DType::kUInt8, input.shape(),
                         is_finite ? for_range(low, high) : Quantization{NAN}};
  quantize(input, {steps, context.output(0).data()}, true);
  context.output(1).as<float>()[0] = steps.quant.scale;
  context.output(2).as<std::uint8_t>()[0] = static_cast<std::uint8_t>(steps.quant.zero_point);
}

void Dequantize::infer(InferContext& context) const {
  expect_arity(context, 1);
  const TensorType& input = context.type(0);
  require(input.is_quantized() || (is_float(input.dtype) && size_of(input.dtype) == 2),
          "the input is {}, but must be quantized or a 16-bit float", input);
  context.expect_output_dtype(0, {DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  context.set_shape(0, input.shape);
}

void Dequantize::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  if (input.dtype() == DType::kFloat16 && context.output().dtype() == DType::kFloat32) {
    widen_halves(input.as<std::uint16_t>(), context.output().as<float>().data());
  } else {
    write_reals(context.output(), read_reals(input));
  }
}

void Cast::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_converted(context, to);
  if (context.dtype(0) != context.output_type().dtype) expect_no_strings(context);
  context.set_shape(0, context.shape(0));
}

void Cast::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  if (input.dtype() == output.dtype()) {
    copy_bytes(input, output);
  } else if (is_integer(input.dtype()) && is_integer(output.dtype())) {
    write_integers(output, read_integers(input));
  } else {
    write_stored(output, read_stored(input));
  }
}

void Bitcast::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_converted(context, to);
  expect_no_strings(context);
  const auto from = static_cast<std::int64_t>(size_of(context.dtype(0)));
  const auto into = static_cast<std::int64_t>(size_of(context.output_type().dtype));
  Shape shape = context.shape(0);
  if (from > into) shape.push_back(from / into);
  if (from < into) {
    require(shape.last() == into / from, "the last extent of {} must be {}", shape, into / from);
    shape.erase(shape.rank() - 1);
  }
  context.set_shape(0, shape);
}

void Bitcast::eval(const EvalContext& context) const {
  copy_bytes(context.input(0), context.output());
}

void FakeQuant::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_float(context, 0);
  require(bits >= 2 && bits <= 16, "{} bits are not within 2 to 16", bits);
  require(min < max && std::isfinite(max - min), "the range [{},{}] is empty or not finite", min,
          max);
  infer_like_input(context);
}

FakeQuant::Levels FakeQuant::levels() const {
  const float lowest = narrow_range ? 1 : 0;
  const auto highest = static_cast<float>((1U << static_cast<unsigned>(bits)) - 1);
  const float step = (max - min) / (highest - lowest);
  const float zero_level = std::round(std::clamp(lowest - min / step, lowest, highest));
  return {(lowest - zero_level) * step, (highest - zero_level) * step, step};
}

void FakeQuant::eval(const EvalContext& context) const {
  const auto [bottom, top, step] = levels();
  const Clamp range{bottom, top};
  std::vector<double> values = read_reals(context.input(0));
  for (double& value : values) {
    value =
        std::round((static_cast<float>(range.apply(value)) - bottom) * (1 / step)) * step + bottom;
  }
  write_reals(context.output(), values);
}

}  // namespace neurun::core::ops
