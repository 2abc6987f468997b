// Operators that compute each element from the elements in the same place.
#include <array>

#include "import/tflite/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/complex.h"
#include "ops/math/order.h"
#include "ops/math/unary.h"

namespace neurun::core::tflite {
namespace {

using ops::BinaryKind;
using ops::CompareKind;
using ops::ComplexPartKind;
using ops::UnaryKind;

template <UnaryKind kKind>
void unary(OperatorImport& op) {
  op.emit(ops::Unary{kKind});
}

template <BinaryKind kKind>
void binary(OperatorImport& op) {
  op.emit(ops::Binary{kKind});
}

template <BinaryKind kKind, Options kOptions>
void clamped_binary(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation, kPowerOfTwoScales };
  const Table options = op.options(kOptions);
  options.pass_over({kPowerOfTwoScales});  // It picks between two kernels for the same int16 sum.
  op.emit(ops::Binary{kKind, read_clamp(options, kActivation)});
}

template <CompareKind kKind>
void comparison(OperatorImport& op) {
  op.emit(ops::Compare{kKind});
}

template <ComplexPartKind kKind>
void complex_part(OperatorImport& op) {
  op.emit(ops::ComplexPart{kKind});
}

void emit_clamp(OperatorImport& op, Clamp clamp) { op.emit(ops::Unary{UnaryKind::kClamp, clamp}); }

void import_gelu(OperatorImport& op) {
  const bool approximate = op.options(Options::kGelu).flag(0);
  op.emit(ops::Unary{approximate ? UnaryKind::kGeluTanh : UnaryKind::kGelu});
}

void import_leaky_relu(OperatorImport& op) {
  op.emit(
      ops::Unary{.kind = UnaryKind::kLeakyRelu, .alpha = op.options(Options::kLeakyRelu).real(0)});
}

void import_dequantize(OperatorImport& op) {
  // Weights that are quantized in blocks are float already.
  if (op.input_type(0).dtype == DType::kFloat32) {
    op.emit(ops::Cast{});
  } else {
    op.emit(ops::Dequantize{});
  }
}

void import_fake_quant(OperatorImport& op) {
  enum Slot : std::uint8_t { kMin, kMax, kBits, kNarrowRange };
  const Table options = op.options(Options::kFakeQuant);
  op.emit(ops::FakeQuant{options.real(kMin), options.real(kMax), options.integer(kBits),
                         options.flag(kNarrowRange)});
}

void import_bucketize(OperatorImport& op) {
  op.emit(ops::Bucketize{op.options(Options::kBucketize).vector<float>(0)});
}

constexpr std::array kElementwiseMappings = {
    Mapping{"ABS", unary<UnaryKind::kAbs>},
    Mapping{"ADD", clamped_binary<BinaryKind::kAdd, Options::kAdd>},
    Mapping{"ADD_N", as_is<ops::AddN>},
    Mapping{"ATAN2", binary<BinaryKind::kAtan2>},
    Mapping{"BITCAST", as_is<ops::Bitcast>},
    Mapping{"BITWISE_XOR", binary<BinaryKind::kBitwiseXor>},
    Mapping{"BUCKETIZE", import_bucketize},
    Mapping{"CAST", as_is<ops::Cast>},
    Mapping{"CEIL", unary<UnaryKind::kCeil>},
    Mapping{"COMPLEX_ABS", complex_part<ComplexPartKind::kMagnitude>},
    Mapping{"COS", unary<UnaryKind::kCos>},
    Mapping{"DEQUANTIZE", import_dequantize},
    Mapping{"DIV", clamped_binary<BinaryKind::kDiv, Options::kDiv>},
    Mapping{"ELU", unary<UnaryKind::kElu>},
    Mapping{"EQUAL", comparison<CompareKind::kEqual>},
    Mapping{"EXP", unary<UnaryKind::kExp>},
    Mapping{"FAKE_QUANT", import_fake_quant},
    Mapping{"FLOOR", unary<UnaryKind::kFloor>},
    Mapping{"FLOOR_DIV", binary<BinaryKind::kFloorDiv>},
    Mapping{"FLOOR_MOD", binary<BinaryKind::kFloorMod>},
    Mapping{"GELU", import_gelu},
    Mapping{"GREATER", comparison<CompareKind::kGreater>},
    Mapping{"GREATER_EQUAL", comparison<CompareKind::kGreaterEqual>},
    Mapping{"HARD_SWISH", unary<UnaryKind::kHardSwish>},
    Mapping{"IMAG", complex_part<ComplexPartKind::kImaginary>},
    Mapping{"LEAKY_RELU", import_leaky_relu},
    Mapping{"LESS", comparison<CompareKind::kLess>},
    Mapping{"LESS_EQUAL", comparison<CompareKind::kLessEqual>},
    Mapping{"LOG", unary<UnaryKind::kLog>},
    Mapping{"LOGICAL_AND", binary<BinaryKind::kLogicalAnd>},
    Mapping{"LOGICAL_NOT", unary<UnaryKind::kLogicalNot>},
    Mapping{"LOGICAL_OR", binary<BinaryKind::kLogicalOr>},
    Mapping{"LOGISTIC", unary<UnaryKind::kLogistic>},
    Mapping{"MAXIMUM", binary<BinaryKind::kMaximum>},
    Mapping{"MINIMUM", binary<BinaryKind::kMinimum>},
    Mapping{"MUL", clamped_binary<BinaryKind::kMul, Options::kMul>},
    Mapping{"NEG", unary<UnaryKind::kNeg>},
    Mapping{"NOT_EQUAL", comparison<CompareKind::kNotEqual>},
    Mapping{"POW", binary<BinaryKind::kPow>},
    Mapping{"PRELU", binary<BinaryKind::kPrelu>},
    Mapping{"QUANTIZE", as_is<ops::Quantize>},
    Mapping{"REAL", complex_part<ComplexPartKind::kReal>},
    Mapping{"RELU", [](OperatorImport& op) { emit_clamp(op, Clamp::relu()); }},
    Mapping{"RELU6", [](OperatorImport& op) { emit_clamp(op, Clamp::relu6()); }},
    Mapping{"RELU_0_TO_1", [](OperatorImport& op) { emit_clamp(op, {.min = 0, .max = 1}); }},
    Mapping{"RELU_N1_TO_1", [](OperatorImport& op) { emit_clamp(op, Clamp::relu1()); }},
    Mapping{"RIGHT_SHIFT", binary<BinaryKind::kRightShift>},
    Mapping{"ROUND", unary<UnaryKind::kRound>},
    Mapping{"RSQRT", unary<UnaryKind::kRsqrt>},
    Mapping{"SELECT", [](OperatorImport& op) { op.emit(ops::Select{.rows = true}); }},
    Mapping{"SELECT_V2", as_is<ops::Select>},
    Mapping{"SIGN", unary<UnaryKind::kSign>},
    Mapping{"SIN", unary<UnaryKind::kSin>},
    Mapping{"SQRT", unary<UnaryKind::kSqrt>},
    Mapping{"SQUARE", unary<UnaryKind::kSquare>},
    Mapping{"SQUARED_DIFFERENCE", binary<BinaryKind::kSquaredDifference>},
    Mapping{"SUB", clamped_binary<BinaryKind::kSub, Options::kSub>},
    Mapping{"TANH", unary<UnaryKind::kTanh>},
};

}  // namespace

std::span<const Mapping> elementwise_mappings() { return kElementwiseMappings; }

}  // namespace neurun::core::tflite
