#include "ops/math/unary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "ops/recurrent/fixed_point.h"
#include "ops/support/checks.h"
#include "ops/support/int16_curves.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

double gelu_by_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / (1 + std::exp(-2 * inner));
}

template <class T>
T sign_of(T x) {
  if (x > 0) return 1;
  return x < 0 ? -1 : x;  // Zero and NaN stay.
}

double unary_result(const Unary& op, double x) {
  switch (op.kind) {
    case UnaryKind::kAbs:
      return std::abs(x);
    case UnaryKind::kCeil:
      return std::ceil(x);
    case UnaryKind::kClamp:
      return op.clamp.apply(x);
    case UnaryKind::kCos:
      return std::cos(x);
    case UnaryKind::kElu:
      return x < 0 ? op.alpha * std::expm1(x) : x;
    case UnaryKind::kExp:
      return std::exp(x);
    case UnaryKind::kFloor:
      return std::floor(x);
    case UnaryKind::kGelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case UnaryKind::kGeluTanh:
      return gelu_by_tanh(x);
    case UnaryKind::kHardSwish:
      return x * Clamp::relu6().apply(x + 3) / 6;
    case UnaryKind::kLeakyRelu:
      return x < 0 ? op.alpha * x : x;
    case UnaryKind::kLog:
      return std::log(x);
    case UnaryKind::kLogicalNot:
      return x == 0 ? 1 : 0;
    case UnaryKind::kLogistic:
      return 1 / (1 + std::exp(-x));
    case UnaryKind::kNeg:
      return -x;
    case UnaryKind::kRound:
      return std::nearbyint(x);
    case UnaryKind::kRsqrt:
      return 1 / std::sqrt(x);
    case UnaryKind::kSign:
      return sign_of(x);
    case UnaryKind::kSin:
      return std::sin(x);
    case UnaryKind::kSqrt:
      return std::sqrt(x);
    case UnaryKind::kSquare:
      return x * x;
    case UnaryKind::kTanh:
      return std::tanh(x);
    case UnaryKind::kAcos:
      return std::acos(x);
    case UnaryKind::kAcosh:
      return std::acosh(x);
    case UnaryKind::kAsin:
      return std::asin(x);
    case UnaryKind::kAsinh:
      return std::asinh(x);
    case UnaryKind::kAtan:
      return std::atan(x);
    case UnaryKind::kAtanh:
      return std::atanh(x);
    case UnaryKind::kCosh:
      return std::cosh(x);
    case UnaryKind::kErf:
      return std::erf(x);
    case UnaryKind::kExpm1:
      return std::expm1(x);
    case UnaryKind::kLog1p:
      return std::log1p(x);
    case UnaryKind::kSinh:
      return std::sinh(x);
    case UnaryKind::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case UnaryKind::kTan:
      return std::tan(x);
  }
  return x;
}

/// Nothing for the kinds whose results are not whole.
std::optional<std::int64_t> exact_unary_result(const Unary& op, std::int64_t x) {
  switch (op.kind) {
    case UnaryKind::kAbs:
      return x < 0 ? negated(x) : x;
    case UnaryKind::kClamp:
      return clamp_integer(x, op.clamp);
    case UnaryKind::kLogicalNot:
      return x == 0 ? 1 : 0;
    case UnaryKind::kNeg:
      return negated(x);
    case UnaryKind::kSign:
      return sign_of(x);
    case UnaryKind::kSquare:
      return times(x, x);
    case UnaryKind::kCeil:
    case UnaryKind::kFloor:
    case UnaryKind::kRound:
      return x;
    default:
      return std::nullopt;
  }
}

std::uint64_t unsigned_unary_result(const Unary& op, std::uint64_t x) {
  if (op.kind == UnaryKind::kAbs) return x;
  if (op.kind == UnaryKind::kSign) return x != 0 ? 1 : 0;
  if (op.kind != UnaryKind::kClamp)
    return static_cast<std::uint64_t>(
        exact_unary_result(op, static_cast<std::int64_t>(x)).value_or(0));
  const auto whole = [](float bound) {
    return bound < 0x1p64F ? static_cast<std::uint64_t>(std::max(bound, 0.0F)) : UINT64_MAX;
  };
  return std::min(std::max(x, whole(op.clamp.min)), whole(op.clamp.max));
}

/// Whether the kind is one that LiteRT computes in fixed point, and the result has been written.
bool eval_int16_unary(const Unary& op, TensorView input, MutableView output) {
  const Quantization& from = input.quant();
  const Quantization& to = output.quant();
  if (input.dtype() != DType::kInt16 || from.zero_point != 0 || to.zero_point != 0) return false;
  const auto write = [&](const auto& curve) {
    std::vector<std::int64_t> values = read_integers(input);
    std::ranges::transform(values, values.begin(), curve);
    write_integers(output, values);
    return true;
  };
  const auto bounded_result = [&](double x) -> double {
    if (x <= 0 && op.kind == UnaryKind::kLog) return to.scale * INT16_MIN;
    if (x <= 0 && op.kind == UnaryKind::kRsqrt) return to.scale * INT16_MAX;
    return unary_result(op, x);
  };
  switch (op.kind) {
    case UnaryKind::kClamp:
      return write([rescale = Multiplier(double{from.scale} / to.scale),
                    bounds = Requantizer(output.type(), op.clamp)](std::int64_t x) {
        return std::clamp(rescale(x), bounds.min, bounds.max);
      });
    case UnaryKind::kLogistic:
    case UnaryKind::kTanh:
      return to.scale == Int16Sigmoid::kOutputScale &&
             write([&, sigmoid = Int16Sigmoid(from.scale)](std::int64_t x) {
               return op.kind == UnaryKind::kTanh ? sigmoid.tanh(x) : sigmoid.logistic(x);
             });
    case UnaryKind::kExp:
    case UnaryKind::kGelu:
    case UnaryKind::kGeluTanh:
    case UnaryKind::kLog:
    case UnaryKind::kRsqrt:
      return write(Int16Chords(bounded_result, from, to.scale));
    default:
      return false;
  }
}

}  // namespace

std::string_view to_string(UnaryKind kind) {
  constexpr std::array kNames{
      "abs",  "ceil",      "clamp",      "cos",        "elu",   "exp",         "floor",
      "gelu", "gelu_tanh", "hard_swish", "leaky_relu", "log",   "logical_not", "logistic",
      "neg",  "round",     "rsqrt",      "sign",       "sin",   "sqrt",        "square",
      "tanh", "acos",      "acosh",      "asin",       "asinh", "atan",        "atanh",
      "cosh", "erf",       "expm1",      "log1p",      "sinh",  "softplus",    "tan"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Unary::infer(InferContext& context) const {
  expect_arity(context, 1);
  const TensorType& input = context.type(0);
  if (kind == UnaryKind::kLogicalNot) {
    context.expect_dtype(0, {DType::kBool});
  } else {
    expect_numeric(context, 0);
  }
  infer_like_input(context);
  if (!is_exact(input) || !is_exact(context.output_type()) || !exact_unary_result(*this, 0)) {
    expect_real(input, "input");
    expect_real(context.output_type(), "output");
  }
}

void Unary::eval(const EvalContext& context) const {
  if (context.output().dtype() == DType::kUInt64) {
    std::vector<std::uint64_t> values = read_numbers<std::uint64_t>(context.input(0));
    for (std::uint64_t& value : values) value = unsigned_unary_result(*this, value);
    write_numbers(context.output(), values);
    return;
  }
  if (is_exact(context.input(0).type())) {
    std::vector<std::int64_t> values = read_integers(context.input(0));
    for (std::int64_t& value : values) value = exact_unary_result(*this, value).value_or(0);
    write_integers(context.output(), values);
    return;
  }
  if (eval_int16_unary(*this, context.input(0), context.output())) return;
  std::vector<double> values = read_reals(context.input(0));
  for (double& value : values) value = unary_result(*this, value);
  write_reals(context.output(), values);
}

}  // namespace neurun::core::ops
