#include "ops/math/binary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Turns the remainder of a truncating division into that of a flooring one.
template <class T>
T floored_remainder(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

std::int64_t integer_division(BinaryKind kind, std::int64_t a, std::int64_t b) {
  if (b == 0 && kind == BinaryKind::kFloorDivOrZero) return 0;
  require(b != 0, "an integer is divided by zero");
  // The lowest integer divided by -1 would trap.
  const std::int64_t quotient = b == -1 ? negated(a) : a / b;
  const std::int64_t remainder = b == -1 ? 0 : a % b;
  if (kind == BinaryKind::kDiv) return quotient;
  if (kind == BinaryKind::kTruncMod) return remainder;
  const std::int64_t floored = floored_remainder(remainder, b);
  if (kind == BinaryKind::kFloorMod) return floored;
  return floored == remainder ? quotient : quotient - 1;
}

std::uint64_t integer_division(BinaryKind kind, std::uint64_t a, std::uint64_t b) {
  if (b == 0 && kind == BinaryKind::kFloorDivOrZero) return 0;
  require(b != 0, "an integer is divided by zero");
  return kind == BinaryKind::kFloorMod || kind == BinaryKind::kTruncMod ? a % b : a / b;
}

template <class T>
T integer_power(T base, T exponent) {
  require(std::cmp_greater_equal(exponent, 0), "an integer is raised to the negative power {}",
          exponent);
  T result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = times(result, base);
    base = times(base, base);
  }
  return result;
}

/// For the kinds that are not the same in both arithmetics.
template <std::integral T>
T particular_result(BinaryKind kind, T a, T b) {
  switch (kind) {
    case BinaryKind::kPow:
      return integer_power(a, b);
    case BinaryKind::kLogicalAnd:
      return a != 0 && b != 0 ? 1 : 0;
    case BinaryKind::kLogicalOr:
      return a != 0 || b != 0 ? 1 : 0;
    case BinaryKind::kBitwiseXor:
      return a ^ b;
    case BinaryKind::kRightShift:
      return a >> b;
    case BinaryKind::kBitwiseAnd:
      return a & b;
    case BinaryKind::kLeftShift:
      return static_cast<std::uint64_t>(b) < 64 ? a << b : 0;
    case BinaryKind::kBitwiseOr:
      return a | b;
    default:
      return integer_division(kind, a, b);
  }
}

double particular_result(BinaryKind kind, double a, double b) {
  switch (kind) {
    case BinaryKind::kPow:
      return std::pow(a, b);
    case BinaryKind::kAtan2:
      return std::atan2(a, b);
    case BinaryKind::kDiv:
      return a / b;
    case BinaryKind::kFloorMod:
      return floored_remainder(std::fmod(a, b), b);
    case BinaryKind::kTruncMod:
      return std::fmod(a, b);
    default:
      return std::floor(a / b);
  }
}

template <class T>
T binary_result(BinaryKind kind, T a, T b) {
  switch (kind) {
    case BinaryKind::kAdd:
      return plus(a, b);
    case BinaryKind::kSub:
      return minus(a, b);
    case BinaryKind::kMul:
      return times(a, b);
    case BinaryKind::kMaximum:
      return maximum(a, b);
    case BinaryKind::kMinimum:
      return minimum(a, b);
    case BinaryKind::kSquaredDifference:
      return times(minus(a, b), minus(a, b));
    case BinaryKind::kPrelu:
      return a < T{} ? times(a, b) : a;
    default:
      return particular_result(kind, a, b);
  }
}

bool adds_or_multiplies(BinaryKind kind) {
  return kind == BinaryKind::kAdd || kind == BinaryKind::kSub || kind == BinaryKind::kMul;
}

template <class T>
void eval_exact_binary(const Binary& op, TensorView a, TensorView b, MutableView output) {
  std::vector<T> left = read_broadcast<T>(a, output.shape());
  std::vector<T> right = read_broadcast<T>(b, output.shape());
  if (op.kind == BinaryKind::kRightShift) {
    const auto widest = static_cast<T>(8 * size_of(a.dtype()) - 1);
    for (T& shift : right) shift = std::clamp<T>(shift, 0, widest);
  }
  for (std::size_t i = 0; i < left.size(); ++i) {
    left[i] = binary_result(op.kind, left[i], right[i]);
    if constexpr (std::is_signed_v<T>) left[i] = clamp_integer(left[i], op.clamp);
  }
  write_numbers(output, left);
}

void eval_real_binary(const Binary& op, TensorView a, TensorView b, MutableView output) {
  std::vector<double> left = read_broadcast<double>(a, output.shape());
  const std::vector<double> right = read_broadcast<double>(b, output.shape());
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = binary_result(op.kind, left[i], right[i]);
  write_clamped(output, std::move(left), op.clamp);
}

/// In LiteRT's fixed point. Terms get 15 more bits, and half the larger scale, before they are
/// added.
void eval_int16_binary(const Binary& op, TensorView a, TensorView b, MutableView output) {
  const std::vector<std::int64_t> left = read_broadcast<std::int64_t>(a, output.shape());
  const std::vector<std::int64_t> right = read_broadcast<std::int64_t>(b, output.shape());
  const Quantization& from_a = a.quant();
  const Quantization& from_b = b.quant();
  const bool multiplies = op.kind == BinaryKind::kMul;
  const double common = 2.0 * std::max(from_a.scale, from_b.scale);
  const Multiplier of_a(from_a.scale / common);
  const Multiplier of_b(from_b.scale / common);
  const Multiplier of_result(multiplies ? double{from_a.scale} * from_b.scale / output.quant().scale
                                        : common / 32768 / output.quant().scale);
  write_requantized(output, op.clamp, [&](std::size_t i) {
    const std::int64_t x = left[i] - from_a.zero_point;
    const std::int64_t y = right[i] - from_b.zero_point;
    return static_cast<float>(of_result(
        multiplies ? x * y
                   : binary_result<std::int64_t>(op.kind, of_a(x * 32768), of_b(y * 32768))));
  });
}

void eval_quantized_binary(const Binary& op, TensorView a, TensorView b, MutableView output) {
  const std::vector<double> left =
      Layout(a.shape()).broadcast_to(output.shape()).pick(read_centered(a));
  const std::vector<double> right =
      Layout(b.shape()).broadcast_to(output.shape()).pick(read_centered(b));
  const auto factor = [&](double scale) { return rescale_factor(scale, output.quant().scale); };
  if (op.kind == BinaryKind::kMul) {
    const float both = factor(double{a.quant().scale} * b.quant().scale);
    write_requantized(output, op.clamp,
                      [&](std::size_t i) { return static_cast<float>(left[i] * right[i]) * both; });
    return;
  }
  const float of_a = factor(a.quant().scale);
  const float of_b =
      op.kind == BinaryKind::kSub ? -factor(b.quant().scale) : factor(b.quant().scale);
  write_requantized(output, op.clamp, [&](std::size_t i) {
    return static_cast<float>(left[i]) * of_a + static_cast<float>(right[i]) * of_b;
  });
}

void eval_complex_binary(BinaryKind kind, TensorView a, TensorView b, MutableView output) {
  using Complex = std::array<float, 2>;
  const std::vector<std::size_t> from_a = Layout(a.shape()).broadcast_to(output.shape()).offsets();
  const std::vector<std::size_t> from_b = Layout(b.shape()).broadcast_to(output.shape()).offsets();
  const auto left = a.as<Complex>();
  const auto right = b.as<Complex>();
  const auto results = output.as<Complex>();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [p, q] = left[from_a[i]];
    const auto [r, s] = right[from_b[i]];
    if (kind == BinaryKind::kMul) {
      results[i] = {p * r - q * s, p * s + q * r};
    } else {
      results[i] = kind == BinaryKind::kAdd ? Complex{p + r, q + s} : Complex{p - r, q - s};
    }
  }
}

/// The operands are all plain integers, or all mean real numbers.
void expect_one_arithmetic(const InferContext& context) {
  expect_numeric(context, 0);
  bool all_exact = is_exact(context.output_type());
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    expect_like_first(context, i);
    all_exact = all_exact && is_exact(context.type(i));
  }
  if (!context.output_type().is_quantized()) expect_output_like(context, 0);
  if (all_exact) return;
  for (std::size_t i = 0; i < context.input_count(); ++i) expect_real(context.type(i), "input");
  expect_real(context.output_type(), "output");
  if (is_float(context.dtype(0))) expect_output_like(context, 0);
}

void expect_binary_types(BinaryKind kind, const InferContext& context) {
  const bool is_logical = kind == BinaryKind::kLogicalAnd || kind == BinaryKind::kLogicalOr;
  if (is_logical) context.expect_dtype(0, {DType::kBool});
  if (is_logical || (context.dtype(0) == DType::kComplex64 && adds_or_multiplies(kind))) {
    expect_like_first(context, 1);
    expect_output_like(context, 0);
    return;
  }
  if (kind == BinaryKind::kAtan2) expect_float(context, 0);
  if (kind == BinaryKind::kBitwiseXor || kind == BinaryKind::kBitwiseOr ||
      kind == BinaryKind::kBitwiseAnd || kind == BinaryKind::kRightShift ||
      kind == BinaryKind::kLeftShift) {
    require(is_exact(context.type(0)), "input 0 is {}, but must hold plain integers",
            context.type(0));
  }
  const bool has_narrow_slopes = kind == BinaryKind::kPrelu && context.dtype(0) == DType::kInt16 &&
                                 context.dtype(1) == DType::kInt8;
  if (!has_narrow_slopes) {
    expect_one_arithmetic(context);
    return;
  }
  expect_output_like(context, 0);
  for (std::size_t i = 0; i < 2; ++i) expect_real(context.type(i), "input");
  expect_real(context.output_type(), "output");
}

}  // namespace

std::string_view to_string(BinaryKind kind) {
  constexpr std::array kNames{"add",
                              "sub",
                              "mul",
                              "div",
                              "floor_div",
                              "floor_div_or_zero",
                              "floor_mod",
                              "pow",
                              "maximum",
                              "minimum",
                              "squared_difference",
                              "prelu",
                              "atan2",
                              "logical_and",
                              "logical_or",
                              "bitwise_xor",
                              "right_shift",
                              "bitwise_and",
                              "left_shift",
                              "bitwise_or",
                              "trunc_mod"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Binary::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_binary_types(kind, context);
  context.set_shape(0, broadcast(context.shape(0), context.shape(1)));
}

void Binary::eval(const EvalContext& context) const {
  const TensorView a = context.input(0);
  const TensorView b = context.input(1);
  if (a.dtype() == DType::kComplex64) {
    eval_complex_binary(kind, a, b, context.output());
  } else if (a.dtype() == DType::kUInt64) {
    require(clamp.is_none(), "a uint64 result cannot be clamped");
    eval_exact_binary<std::uint64_t>(*this, a, b, context.output());
  } else if (is_exact(a.type())) {
    eval_exact_binary<std::int64_t>(*this, a, b, context.output());
  } else if (a.dtype() == DType::kInt16 && context.output().dtype() == DType::kInt16 &&
             adds_or_multiplies(kind)) {
    eval_int16_binary(*this, a, b, context.output());
  } else if (a.type().is_quantized() && adds_or_multiplies(kind)) {
    eval_quantized_binary(*this, a, b, context.output());
  } else {
    eval_real_binary(*this, a, b, context.output());
  }
}

void AddN::infer(InferContext& context) const {
  expect_arity(context, 1, InferContext::kAny);
  expect_one_arithmetic(context);
  for (std::size_t i = 1; i < context.input_count(); ++i) context.expect_shape(i, context.shape(0));
  infer_like_input(context);
}

void AddN::eval(const EvalContext& context) const {
  with_number_type(is_exact(context.output().type()), [&]<class T>(T) {
    std::vector<T> sums(context.output().size());
    for (std::size_t input = 0; input < context.input_count(); ++input) {
      const std::vector<T> terms = read_numbers<T>(context.input(input));
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = plus(sums[i], terms[i]);
    }
    write_numbers(context.output(), sums);
  });
}

}  // namespace neurun::core::ops
