#include <array>

#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/convert/codes.h"
#include "ops/convert/convert.h"

namespace neurun::core::onnx {
namespace {

template <BinaryKind kKind>
void map_bitwise(Operator& op) {
  op.give(binary(kKind, op.input(0), op.input(1)));
}

void map_bitwise_not(Operator& op) {
  const Tensor ones = cast(op.builder().integer(-1), op.input().dtype());
  op.give(binary(BinaryKind::kBitwiseXor, op.input(), ones));
}

void map_bit_shift(Operator& op) {
  const Tensor x = op.input(0);
  const Tensor steps = op.input(1);
  require(op.attribute("direction") != nullptr, "the attribute direction is missing");
  require(is_integer(x.dtype()), "it shifts integers, and not {}", x.dtype());
  if (op.choice<bool>("direction", {{"LEFT", true}, {"RIGHT", false}})) {
    return op.give(binary(BinaryKind::kLeftShift, x, steps));
  }
  // A shift by a negative number, or by all the bits, leaves only the sign.
  const auto bits = static_cast<double>(8 * size_of(x.dtype()));
  if (range_of(x.dtype()).min < 0) {
    const Tensor is_negative = compare(CompareKind::kLess, steps, 0);
    return op.give(
        binary(BinaryKind::kRightShift, x, select(is_negative, number_like(bits, steps), steps)));
  }
  op.give(select(compare(CompareKind::kLess, steps, bits),
                 binary(BinaryKind::kRightShift, x, steps), number_like(0, x)));
}

void map_bit_cast(Operator& op) {
  const ElementType to = op.element_type("to").value_or(ElementType{});
  const ElementType from = *op.input().nominal;
  const DType stored = dtype_of(to);
  require(size_of(stored) == size_of(dtype_of(from)), "{} and {} differ in width", to_string(from),
          to_string(to));
  const Tensor bits =
      elementwise(ops::Bitcast{stored}, {cast(op.input(), dtype_of(from))}, {stored});
  Tensor result = cast(bits, computed_dtype(to));
  result.nominal = to;
  op.give(result);
}

ops::CodeGroups read_code_groups(Operator& op) {
  const std::optional<std::int64_t> bits = op.optional_integer("bits");
  if (!bits) return {op.integer("radix"), op.integer("group_size")};
  require(*bits >= 1 && *bits <= 8, "a code has {} bits, but must have 1 to 8", *bits);
  return {std::int64_t{1} << *bits, 1};
}

/// For an operation that changes the extent of the last axis.
void recode_rows(Operator& op, const Op& recoding, Tensors operands, DType result) {
  const Tensor rows = op.input().with_last(op.integer("axis", -1));
  Extents shape = rows.stored().extents();
  shape.back() = Extent::open();
  operands.insert(operands.begin(), rows.stored());
  op.give(op.builder().emit(recoding, operands, {shape, TensorType{result}}).seen_like(rows));
}

void map_pack(Operator& op) {
  const ElementType word = op.element_type("output_type").value_or(ElementType::kUInt8);
  recode_rows(op, ops::PackCodes{read_code_groups(op)}, {}, dtype_of(word));
}

void map_unpack(Operator& op) {
  recode_rows(op, ops::UnpackCodes{read_code_groups(op)}, {op.input(1)}, DType::kUInt8);
}

void map_mod(Operator& op) {
  op.give(binary(op.flag("fmod") ? BinaryKind::kTruncMod : BinaryKind::kFloorMod, op.input(0),
                 op.input(1)));
}

constexpr std::array kBitMappings{
    Mapping{"BitCast", map_bit_cast},
    Mapping{"BitShift", map_bit_shift},
    Mapping{"BitwiseAnd", map_bitwise<BinaryKind::kBitwiseAnd>},
    Mapping{"BitwiseNot", map_bitwise_not},
    Mapping{"BitwiseOr", map_bitwise<BinaryKind::kBitwiseOr>},
    Mapping{"BitwiseXor", map_bitwise<BinaryKind::kBitwiseXor>},
    Mapping{"Mod", map_mod},
    Mapping{"Pack", map_pack},
    Mapping{"Unpack", map_unpack},
};

}  // namespace

std::span<const Mapping> bit_mappings() { return kBitMappings; }

}  // namespace neurun::core::onnx
