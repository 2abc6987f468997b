// Operators that compute each element from the elements in the same place.
#include <array>

#include "import/tflite/rows.h"
#include "ops/binary.h"
#include "ops/compare.h"
#include "ops/complex.h"
#include "ops/convert.h"
#include "ops/order.h"
#include "ops/unary.h"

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
  op.emit(ops::Binary{kKind, read_clamp(op.options(kOptions), 0)});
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

constexpr std::array kElementwiseRows = {
    Row{"ABS", unary<UnaryKind::kAbs>},
    Row{"ADD", clamped_binary<BinaryKind::kAdd, Options::kAdd>},
    Row{"ADD_N", as_is<ops::AddN>},
    Row{"ATAN2", binary<BinaryKind::kAtan2>},
    Row{"BITCAST", as_is<ops::Bitcast>},
    Row{"BITWISE_XOR", binary<BinaryKind::kBitwiseXor>},
    Row{"BUCKETIZE", import_bucketize},
    Row{"CAST", as_is<ops::Cast>},
    Row{"CEIL", unary<UnaryKind::kCeil>},
    Row{"COMPLEX_ABS", complex_part<ComplexPartKind::kMagnitude>},
    Row{"COS", unary<UnaryKind::kCos>},
    Row{"DEQUANTIZE", import_dequantize},
    Row{"DIV", clamped_binary<BinaryKind::kDiv, Options::kDiv>},
    Row{"ELU", unary<UnaryKind::kElu>},
    Row{"EQUAL", comparison<CompareKind::kEqual>},
    Row{"EXP", unary<UnaryKind::kExp>},
    Row{"FAKE_QUANT", import_fake_quant},
    Row{"FLOOR", unary<UnaryKind::kFloor>},
    Row{"FLOOR_DIV", binary<BinaryKind::kFloorDiv>},
    Row{"FLOOR_MOD", binary<BinaryKind::kFloorMod>},
    Row{"GELU", import_gelu},
    Row{"GREATER", comparison<CompareKind::kGreater>},
    Row{"GREATER_EQUAL", comparison<CompareKind::kGreaterEqual>},
    Row{"HARD_SWISH", unary<UnaryKind::kHardSwish>},
    Row{"IMAG", complex_part<ComplexPartKind::kImaginary>},
    Row{"LEAKY_RELU", import_leaky_relu},
    Row{"LESS", comparison<CompareKind::kLess>},
    Row{"LESS_EQUAL", comparison<CompareKind::kLessEqual>},
    Row{"LOG", unary<UnaryKind::kLog>},
    Row{"LOGICAL_AND", binary<BinaryKind::kLogicalAnd>},
    Row{"LOGICAL_NOT", unary<UnaryKind::kLogicalNot>},
    Row{"LOGICAL_OR", binary<BinaryKind::kLogicalOr>},
    Row{"LOGISTIC", unary<UnaryKind::kLogistic>},
    Row{"MAXIMUM", binary<BinaryKind::kMaximum>},
    Row{"MINIMUM", binary<BinaryKind::kMinimum>},
    Row{"MUL", clamped_binary<BinaryKind::kMul, Options::kMul>},
    Row{"NEG", unary<UnaryKind::kNeg>},
    Row{"NOT_EQUAL", comparison<CompareKind::kNotEqual>},
    Row{"POW", binary<BinaryKind::kPow>},
    Row{"PRELU", binary<BinaryKind::kPrelu>},
    Row{"QUANTIZE", as_is<ops::Quantize>},
    Row{"REAL", complex_part<ComplexPartKind::kReal>},
    Row{"RELU", [](OperatorImport& op) { emit_clamp(op, Clamp::relu()); }},
    Row{"RELU6", [](OperatorImport& op) { emit_clamp(op, Clamp::relu6()); }},
    Row{"RELU_0_TO_1", [](OperatorImport& op) { emit_clamp(op, {.min = 0, .max = 1}); }},
    Row{"RELU_N1_TO_1", [](OperatorImport& op) { emit_clamp(op, Clamp::relu1()); }},
    Row{"RIGHT_SHIFT", binary<BinaryKind::kRightShift>},
    Row{"ROUND", unary<UnaryKind::kRound>},
    Row{"RSQRT", unary<UnaryKind::kRsqrt>},
    Row{"SELECT", [](OperatorImport& op) { op.emit(ops::Select{.rows = true}); }},
    Row{"SELECT_V2", as_is<ops::Select>},
    Row{"SIGN", unary<UnaryKind::kSign>},
    Row{"SIN", unary<UnaryKind::kSin>},
    Row{"SQRT", unary<UnaryKind::kSqrt>},
    Row{"SQUARE", unary<UnaryKind::kSquare>},
    Row{"SQUARED_DIFFERENCE", binary<BinaryKind::kSquaredDifference>},
    Row{"SUB", clamped_binary<BinaryKind::kSub, Options::kSub>},
    Row{"TANH", unary<UnaryKind::kTanh>},
};

}  // namespace

std::span<const Row> elementwise_rows() { return kElementwiseRows; }

}  // namespace neurun::core::tflite
