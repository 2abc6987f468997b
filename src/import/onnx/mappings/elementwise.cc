#include <array>
#include <limits>

#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"
#include "tensor/dtype.h"

namespace neurun::core::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <UnaryKind kKind>
void map_unary(Operator& op) {
  op.give(unary(kKind, op.input()));
}

template <BinaryKind kKind>
void map_binary(Operator& op) {
  op.give(binary(kKind, op.input(0), op.input(1)));
}

template <CompareKind kKind>
void map_comparison(Operator& op) {
  op.give(compare(kKind, op.input(0), op.input(1)));
}

Tensor fold_inputs(Operator& op, BinaryKind kind) {
  Tensor result;
  for (const Tensor& x : op.inputs()) result = result ? binary(kind, result, x) : x;
  return result;
}

template <BinaryKind kKind>
void map_variadic(Operator& op) {
  op.give(fold_inputs(op, kKind));
}

void map_pow(Operator& op) {
  const Tensor base = op.input(0);
  const Tensor exponent = op.input(1);
  const bool is_mixed = !is_float(base.dtype()) && is_float(exponent.dtype());
  const DType common = is_mixed ? DType::kFloat64 : base.dtype();
  op.give(cast(binary(BinaryKind::kPow, cast(base, common), cast(exponent, common)), base.dtype()));
}

void map_clip(Operator& op) {
  Tensor x = op.input();
  Clamp bounds{op.number("min", Clamp{}.min), op.number("max", Clamp{}.max)};
  const Tensor low = op.optional(1);
  const Tensor high = op.optional(2);
  const auto is_fixed = [&](const Tensor& bound) {
    return x.dtype() == DType::kFloat32 && (!bound || !std::isnan(bound.number().value_or(NAN)));
  };
  if (is_fixed(low) && is_fixed(high)) {
    if (low) bounds.min = static_cast<float>(*low.number());
    if (high) bounds.max = static_cast<float>(*high.number());
    bounds.min = std::min(bounds.min, bounds.max);
    return op.give(clamp(x, bounds));
  }
  if (low) x = binary(BinaryKind::kMaximum, x, low);
  if (high) x = binary(BinaryKind::kMinimum, x, high);
  op.give(clamp(x, bounds));
}

void map_cast(Operator& op, ElementType to) {
  // Both matter only to the floats of 8 bits and fewer.
  op.pass_over("saturate");
  op.pass_over("round_mode");
  op.give(cast(op.input(), to));
}

void map_is_inf(Operator& op) {
  const Tensor x = op.input();
  const bool finds_negative = op.flag("detect_negative", true);
  const bool finds_positive = op.flag("detect_positive", true);
  if (finds_negative == finds_positive) {
    op.give(
        compare(CompareKind::kEqual, unary(UnaryKind::kAbs, x), finds_positive ? kInfinity : -1));
  } else {
    op.give(compare(CompareKind::kEqual, x, finds_positive ? kInfinity : -kInfinity));
  }
}

void map_shrink(Operator& op) {
  const Tensor x =
      cast(op.input(), is_float(op.input().dtype()) ? op.input().dtype() : DType::kFloat64);
  const float bias = op.number("bias", 0);
  const float limit = op.number("lambd", 0.5F);
  const Tensor upper =
      select(compare(CompareKind::kGreater, x, limit), x - bias, number_like(0, x));
  op.give(
      cast(select(compare(CompareKind::kLess, x, -limit), x + bias, upper), op.input().dtype()));
}

void map_dropout(Operator& op) {
  op.pass_over("ratio");
  op.pass_over("seed");
  op.pass_over("is_test");
  const Tensor ratio = op.optional(1);
  if (const Tensor trains = op.optional(2);
      trains && trains.number() != 0 && !(ratio && ratio.number() == 0)) {
    fail(ErrorCode::kUnsupported, "training mode is not supported");
  }
  const Tensor x = op.input();
  op.give(x);
  if (!op.wants(1)) return;
  op.give(1,
          fill(shape_of(x), op.builder().number(1, op.opset() >= 10 ? DType::kBool : x.dtype())));
}

void map_batch_normalization(Operator& op) {
  const double momentum = op.number("momentum", 0.9F);
  op.pass_over("is_test");
  if (op.opset() < 14 && op.wants(1)) {
    fail(ErrorCode::kUnsupported, "training mode is not supported before opset 14");
  }
  const Tensor x = op.input();
  const bool is_by_channel = op.flag("spatial", true);
  const auto term = [&](std::size_t index) { return cast(op.input(index), x.dtype()); };
  Tensor mean = term(3);
  Tensor variance = term(4);
  if (op.flag("training_mode")) {
    Integers axes{0};
    for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
    const Tensor centre = reduce(ReduceKind::kMean, x, axes);
    mean = squeeze(centre, axes);
    variance = reduce(ReduceKind::kMean, unary(UnaryKind::kSquare, x - centre), axes, false);
    op.give(1, cast(term(3) * momentum + mean * (1 - momentum), *op.input(3).nominal));
    op.give(2, cast(term(4) * momentum + variance * (1 - momentum), *op.input(4).nominal));
  }
  const Tensor factor = term(1) / unary(UnaryKind::kSqrt, variance + op.number("epsilon", 1e-5F));
  const Tensor shift = term(2) - mean * factor;
  const auto by_channel = [&](const Tensor& terms) {
    if (!is_by_channel || x.rank() <= 2) return terms;
    Extents shape(x.rank() - 1, 1);
    shape[0] = Extent::open();
    return reshape(terms, shape);
  };
  op.give(x * by_channel(factor) + by_channel(shift));
}

constexpr std::array kElementwiseMappings{
    Mapping{"Abs", map_unary<UnaryKind::kAbs>},
    Mapping{"Acos", map_unary<UnaryKind::kAcos>},
    Mapping{"Acosh", map_unary<UnaryKind::kAcosh>},
    Mapping{"Add", map_binary<BinaryKind::kAdd>},
    Mapping{"And", map_binary<BinaryKind::kLogicalAnd>},
    Mapping{"Asin", map_unary<UnaryKind::kAsin>},
    Mapping{"Asinh", map_unary<UnaryKind::kAsinh>},
    Mapping{"Atan", map_unary<UnaryKind::kAtan>},
    Mapping{"Atanh", map_unary<UnaryKind::kAtanh>},
    Mapping{"BatchNormalization", map_batch_normalization},
    Mapping{"Cast",
            [](Operator& op) { map_cast(op, op.element_type("to").value_or(ElementType{})); }},
    Mapping{"CastLike", [](Operator& op) { map_cast(op, *op.input(1).nominal); }},
    Mapping{"Ceil", map_unary<UnaryKind::kCeil>},
    Mapping{"Celu",
            [](Operator& op) {
              const float alpha = op.number("alpha", 1);
              const Tensor x = op.input();
              const Tensor below = unary(UnaryKind::kExpm1, x / alpha) * alpha;
              op.give(clamp(x, Clamp::relu()) + clamp(below, {.max = 0}));
            }},
    Mapping{"Clip", map_clip},
    Mapping{"Cos", map_unary<UnaryKind::kCos>},
    Mapping{"Cosh", map_unary<UnaryKind::kCosh>},
    Mapping{"Div", map_binary<BinaryKind::kDiv>},
    Mapping{"Dropout", map_dropout},
    Mapping{
        "Elu",
        [](Operator& op) { op.give(unary(UnaryKind::kElu, op.input(), op.number("alpha", 1))); }},
    Mapping{"Equal", map_comparison<CompareKind::kEqual>},
    Mapping{"Erf", map_unary<UnaryKind::kErf>},
    Mapping{"Exp", map_unary<UnaryKind::kExp>},
    Mapping{"Expm1", map_unary<UnaryKind::kExpm1>},
    Mapping{"Floor", map_unary<UnaryKind::kFloor>},
    Mapping{"Gelu",
            [](Operator& op) {
              op.give(unary(op.choice<UnaryKind>("approximate", {{"none", UnaryKind::kGelu},
                                                                 {"tanh", UnaryKind::kGeluTanh}}),
                            op.input()));
            }},
    Mapping{"Greater", map_comparison<CompareKind::kGreater>},
    Mapping{"GreaterOrEqual", map_comparison<CompareKind::kGreaterEqual>},
    Mapping{"HardSigmoid",
            [](Operator& op) {
              op.give(
                  clamp(op.input() * op.number("alpha", 0.2F) + op.number("beta", 0.5F), {0, 1}));
            }},
    Mapping{"HardSwish", map_unary<UnaryKind::kHardSwish>},
    Mapping{"Identity", [](Operator& op) { op.give(op.any_input(0)); }},
    Mapping{"IsInf", map_is_inf},
    Mapping{"IsNaN",
            [](Operator& op) { op.give(compare(CompareKind::kNotEqual, op.input(), op.input())); }},
    Mapping{"LeakyRelu",
            [](Operator& op) {
              op.give(unary(UnaryKind::kLeakyRelu, op.input(), op.number("alpha", 0.01F)));
            }},
    Mapping{"Less", map_comparison<CompareKind::kLess>},
    Mapping{"LessOrEqual", map_comparison<CompareKind::kLessEqual>},
    Mapping{"Log", map_unary<UnaryKind::kLog>},
    Mapping{"Log1p", map_unary<UnaryKind::kLog1p>},
    Mapping{"Max", map_variadic<BinaryKind::kMaximum>},
    Mapping{"Mean",
            [](Operator& op) {
              op.give(fold_inputs(op, BinaryKind::kAdd) / static_cast<double>(op.input_count()));
            }},
    Mapping{"Min", map_variadic<BinaryKind::kMinimum>},
    Mapping{"Mish",
            [](Operator& op) {
              op.give(op.input() *
                      unary(UnaryKind::kTanh, unary(UnaryKind::kSoftplus, op.input())));
            }},
    Mapping{"Mul", map_binary<BinaryKind::kMul>},
    Mapping{"Neg", map_unary<UnaryKind::kNeg>},
    Mapping{"Not", map_unary<UnaryKind::kLogicalNot>},
    Mapping{"Or", map_binary<BinaryKind::kLogicalOr>},
    Mapping{"PRelu", map_binary<BinaryKind::kPrelu>},
    Mapping{"Pow", map_pow},
    Mapping{"Reciprocal", [](Operator& op) { op.give(1 / op.input()); }},
    Mapping{"Relu", [](Operator& op) { op.give(clamp(op.input(), Clamp::relu())); }},
    Mapping{"Round", map_unary<UnaryKind::kRound>},
    Mapping{"Selu",
            [](Operator& op) {
              const float alpha = op.number("alpha", 1.6732632F);
              op.give(unary(UnaryKind::kElu, op.input(), alpha) * op.number("gamma", 1.050701F));
            }},
    Mapping{"Shrink", map_shrink},
    Mapping{"Sigmoid", map_unary<UnaryKind::kLogistic>},
    Mapping{"Sign", map_unary<UnaryKind::kSign>},
    Mapping{"Sin", map_unary<UnaryKind::kSin>},
    Mapping{"Sinh", map_unary<UnaryKind::kSinh>},
    Mapping{"Softplus", map_unary<UnaryKind::kSoftplus>},
    Mapping{"Softsign",
            [](Operator& op) { op.give(op.input() / (unary(UnaryKind::kAbs, op.input()) + 1)); }},
    Mapping{"Sqrt", map_unary<UnaryKind::kSqrt>},
    Mapping{"Sub", map_binary<BinaryKind::kSub>},
    Mapping{"Sum", map_variadic<BinaryKind::kAdd>},
    Mapping{"Swish",
            [](Operator& op) {
              op.give(op.input() * unary(UnaryKind::kLogistic, op.input() * op.number("alpha", 1)));
            }},
    Mapping{"Tan", map_unary<UnaryKind::kTan>},
    Mapping{"Tanh", map_unary<UnaryKind::kTanh>},
    Mapping{"ThresholdedRelu",
            [](Operator& op) {
              const Tensor x = op.input();
              op.give(select(compare(CompareKind::kGreater, x, op.number("alpha", 1)), x,
                             number_like(0, x)));
            }},
    Mapping{"Where", [](Operator& op) { op.give(select(op.input(0), op.input(1), op.input(2))); }},
    Mapping{"Xor", map_comparison<CompareKind::kNotEqual>},
};

}  // namespace

std::span<const Mapping> elementwise_mappings() { return kElementwiseMappings; }

}  // namespace neurun::core::onnx
