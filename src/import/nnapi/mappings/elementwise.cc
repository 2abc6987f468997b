// Operations that work element by element.
#include <utility>

#include "import/nnapi/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/unary.h"

namespace neurun::nnapi {
namespace {

using ops::BinaryKind;
using ops::CompareKind;
using ops::UnaryKind;

template <BinaryKind kKind>
void arithmetic(Translation& t) {
  ops::Binary op{.kind = kKind, .clamp = t.clamp(2)};
  if (kI32.has(t.input_type(0).code)) {
    require(op.clamp.is_none(), "integers take no fused activation");
    if (kKind == BinaryKind::kDiv) op.kind = BinaryKind::kFloorDivOrZero;
  }
  t.add_in_float32(op, t.inputs(0, 2));
}

void check_product_scale(const OperationView& mul) {
  require(!kQ8.has(mul.output_type().code) ||
              mul.output_type().scale > mul.input_type(0).scale * mul.input_type(1).scale,
          "the output's scale must be above the product of the inputs' scales");
}

template <BinaryKind kKind>
void binary(Translation& t) {
  t.add_in_float32(ops::Binary{.kind = kKind}, t.inputs(0, 2));
}

template <CompareKind kKind>
void compare(Translation& t) {
  t.add(ops::Compare{.kind = kKind}, t.inputs(0, 2));
}

template <UnaryKind kKind>
void unary(Translation& t) {
  t.add_in_float32(ops::Unary{.kind = kKind}, {t.input(0)});
}

template <core::Clamp (*kClamp)()>
void rectifier(Translation& t) {
  t.expect_same_quantization();
  t.add_in_float32(ops::Unary{.kind = UnaryKind::kClamp, .clamp = kClamp()}, {t.input(0)});
}

void logistic(Translation& t) {
  t.expect_output_quantization(1.0F / 256, 0);
  unary<UnaryKind::kLogistic>(t);
}

void hyperbolic_tangent(Translation& t) {
  t.expect_output_quantization(1.0F / 128, 128);
  unary<UnaryKind::kTanh>(t);
}

void elu(Translation& t) {
  t.add_in_float32(ops::Unary{.kind = UnaryKind::kElu, .alpha = t.real(1)}, {t.input(0)});
}

/// Not in float32, where a value just below an integer has not been rounded up to it.
void round_down(Translation& t) { t.add(ops::Unary{.kind = UnaryKind::kFloor}, {t.input(0)}); }

void cast(Translation& t) {
  ValueId input = t.input(0);
  if (kI32.has(t.input_type(0).code) && kQ8Unsigned.has(t.output_type().code)) {
    // Integers would wrap around, where floats saturate.
    const ValueId real = t.temporary(DType::kFloat32);
    t.add(ops::Cast{}, {std::exchange(input, real)}, {real});
  }
  t.add(ops::Cast{}, {input});
}

void check_cast_shape(const OperationView& cast) {
  require(merge(cast.input_type(0).dimensions, cast.output_type().dimensions).has_value(),
          "{} cannot become {}", cast.input_type(0), cast.output_type());
}

void add_binary_mappings(OperationTable& table) {
  const auto fused = [&](std::int32_t code, Types types, Mapping::Translate translate,
                         Mapping::Check check = nullptr) {
    table.add(code, types, {kT.up_to(4) * 2, kInt}, {kT}, translate, check);
  };
  constexpr Types kNumbers = kFloats | kQ8 | kI32;
  fused(ANEURALNETWORKS_ADD, kNumbers, arithmetic<BinaryKind::kAdd>);
  fused(ANEURALNETWORKS_SUB, kNumbers, arithmetic<BinaryKind::kSub>);
  fused(ANEURALNETWORKS_MUL, kNumbers, arithmetic<BinaryKind::kMul>, check_product_scale);
  fused(ANEURALNETWORKS_DIV, kFloats | kI32, arithmetic<BinaryKind::kDiv>);

  const auto plain = [&](std::int32_t code, Types types, Mapping::Translate translate) {
    table.add(code, types, {kT, kT}, {kT}, translate);
  };
  plain(ANEURALNETWORKS_MAXIMUM, kNumbers, binary<BinaryKind::kMaximum>);
  plain(ANEURALNETWORKS_MINIMUM, kNumbers, binary<BinaryKind::kMinimum>);
  plain(ANEURALNETWORKS_POW, kFloats, binary<BinaryKind::kPow>);
  plain(ANEURALNETWORKS_PRELU, kFloats | kQ8, binary<BinaryKind::kPrelu>);
  plain(ANEURALNETWORKS_LOGICAL_AND, kBool8, binary<BinaryKind::kLogicalAnd>);
  plain(ANEURALNETWORKS_LOGICAL_OR, kBool8, binary<BinaryKind::kLogicalOr>);

  const auto comparison = [&](std::int32_t code, Mapping::Translate translate) {
    table.add(code, kNumbers | kBool8, {kT, kT}, {kBool8}, translate);
  };
  comparison(ANEURALNETWORKS_EQUAL, compare<CompareKind::kEqual>);
  comparison(ANEURALNETWORKS_NOT_EQUAL, compare<CompareKind::kNotEqual>);
  comparison(ANEURALNETWORKS_LESS, compare<CompareKind::kLess>);
  comparison(ANEURALNETWORKS_LESS_EQUAL, compare<CompareKind::kLessEqual>);
  comparison(ANEURALNETWORKS_GREATER, compare<CompareKind::kGreater>);
  comparison(ANEURALNETWORKS_GREATER_EQUAL, compare<CompareKind::kGreaterEqual>);
  table.add(ANEURALNETWORKS_SELECT, kNumbers, {kBool8, kT, kT}, {kT},
            [](Translation& t) { t.add(ops::Select{}, t.inputs(0, 3)); });
}

void add_unary_mappings(OperationTable& table) {
  const auto activation = [&](std::int32_t code, Mapping::Translate translate) {
    table.add(code, kFloats | kQ8, {kT.up_to(4)}, {kT}, translate);
  };
  activation(ANEURALNETWORKS_RELU, rectifier<core::Clamp::relu>);
  activation(ANEURALNETWORKS_RELU1, rectifier<core::Clamp::relu1>);
  activation(ANEURALNETWORKS_RELU6, rectifier<core::Clamp::relu6>);
  activation(ANEURALNETWORKS_LOGISTIC, logistic);
  activation(ANEURALNETWORKS_TANH, hyperbolic_tangent);
  table.add(ANEURALNETWORKS_ELU, kFloats, {kT, kReal}, {kT}, elu);
  table.add(ANEURALNETWORKS_FLOOR, kFloats, {kT.up_to(4)}, {kT}, round_down);

  const auto function = [&](std::int32_t code, Types types, Mapping::Translate translate) {
    table.add(code, types, {kT}, {kT}, translate);
  };
  function(ANEURALNETWORKS_ABS, kFloats | kI32, unary<UnaryKind::kAbs>);
  function(ANEURALNETWORKS_EXP, kFloats, unary<UnaryKind::kExp>);
  function(ANEURALNETWORKS_HARD_SWISH, kFloats | kQ8, unary<UnaryKind::kHardSwish>);
  function(ANEURALNETWORKS_LOG, kFloats, unary<UnaryKind::kLog>);
  function(ANEURALNETWORKS_LOGICAL_NOT, kBool8, unary<UnaryKind::kLogicalNot>);
  function(ANEURALNETWORKS_NEG, kFloats | kI32, unary<UnaryKind::kNeg>);
  function(ANEURALNETWORKS_RSQRT, kFloats | kQ8, unary<UnaryKind::kRsqrt>);
  function(ANEURALNETWORKS_SIN, kFloats, unary<UnaryKind::kSin>);
  function(ANEURALNETWORKS_SQRT, kFloats, unary<UnaryKind::kSqrt>);
}

void add_conversion_mappings(OperationTable& table) {
  constexpr Types kConvertible = kFloats | kI32 | kQ8Unsigned;
  table.add(ANEURALNETWORKS_CAST, kConvertible, {kT}, {kConvertible}, cast, check_cast_shape);
  table.add(ANEURALNETWORKS_CAST, kBool8 | kQ8Signed | kQ8Symmetric | kQ16Unsigned | kQ16Symmetric,
            {kT}, {kT}, cast, check_cast_shape);
  table.add(ANEURALNETWORKS_QUANTIZE, kFloats, {kT}, {kQ8},
            [](Translation& t) { t.add(ops::Quantize{}, {t.as_float32(t.input(0))}); });
  table.add(ANEURALNETWORKS_DEQUANTIZE, kQ8 | kQ8Symmetric | kQ8PerChannel, {kT.up_to(4)},
            {kFloats}, [](Translation& t) { t.add_in_float32(ops::Dequantize{}, {t.input(0)}); });
}

}  // namespace

void add_elementwise_mappings(OperationTable& table) {
  add_binary_mappings(table);
  add_unary_mappings(table);
  add_conversion_mappings(table);
}

}  // namespace neurun::nnapi
