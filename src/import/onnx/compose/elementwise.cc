#include <algorithm>

#include "base/error.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/constants.h"
#include "ops/convert/convert.h"

namespace neurun::core::onnx {
namespace {

auto count_long_axes(const Tensor& x) {
  return std::ranges::count_if(x.extents(), [](Extent extent) { return !extent.is(1); });
}

/// The operand whose stored order the others follow, being the dearest to transpose.
const Tensor& leader_of(const Tensors& operands) {
  return *std::ranges::max_element(operands, {}, [](const Tensor& x) {
    return std::tuple(!x.is_constant(), count_long_axes(x), x.rank(), !x.is_plain());
  });
}

Tensor with_rank_at_least(const Tensor& x, int rank) {
  const AxisOrder added = plain_order(rank - x.rank());
  return unsqueeze(x, {added.begin(), added.end()});
}

}  // namespace

KnownShape broadcast_shapes(const KnownShape& a, const KnownShape& b) {
  if (!a || !b) return std::nullopt;
  Extents result = a->size() >= b->size() ? *a : *b;
  const Extents& shorter = a->size() >= b->size() ? *b : *a;
  auto extent = result.end() - std::ssize(shorter);
  for (const Extent other : shorter) {
    if (extent->is(1) || (other.is_known() && !other.is(1))) {
      *extent = other;
    } else if (!other.is(1) && !extent->is_known() && !extent->is(other)) {
      *extent = Extent::open();
    }
    ++extent;
  }
  return result;
}

Tensor elementwise(const Op& op, const Tensors& operands, const TensorType& encoding) {
  Builder& builder = operands[0].builder();
  if (!std::ranges::all_of(operands, &Tensor::has_rank)) {
    return builder.emit(op, operands, {std::nullopt, encoding});
  }
  const int rank = std::ranges::max_element(operands, {}, &Tensor::rank)->rank();
  Tensor leader = leader_of(operands);
  if (!leader.is_plain()) leader = with_rank_at_least(leader, rank);
  Tensors stored;
  KnownShape shape = Extents{};
  for (const Tensor& x : operands) {
    const bool fits = leader.is_plain() || (count_long_axes(x) == 0 && x.is_constant());
    stored.push_back(fits ? x.plain() : with_rank_at_least(x, rank).stored_in(leader.order()));
    shape = broadcast_shapes(shape, stored.back().shape());
  }
  return builder.emit(op, stored, {shape, encoding}).seen_like(leader);
}

Tensor number_like(double value, const Tensor& like) {
  return like.builder().number(value, like.dtype());
}

Tensor unary(UnaryKind kind, const Tensor& x, float alpha) {
  return elementwise(ops::Unary{.kind = kind, .alpha = alpha}, {x}, x.encoding());
}

Tensor clamp(const Tensor& x, Clamp bounds) {
  return bounds.is_none() ? x
                          : elementwise(ops::Unary{UnaryKind::kClamp, bounds}, {x}, x.encoding());
}

Tensor binary(BinaryKind kind, const Tensor& a, const Tensor& b) {
  return elementwise(ops::Binary{kind}, {a, b}, a.encoding());
}

Tensor binary(BinaryKind kind, const Tensor& a, double b) {
  return binary(kind, a, number_like(b, a));
}

Tensor compare(CompareKind kind, const Tensor& a, const Tensor& b) {
  return elementwise(ops::Compare{kind}, {a, b}, {DType::kBool});
}

Tensor compare(CompareKind kind, const Tensor& a, double b) {
  return compare(kind, a, number_like(b, a));
}

Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return elementwise(ops::Select{}, {condition, a, b}, a.encoding());
}

Tensor cast(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  if (x.dtype() == DType::kString || to == DType::kString) {
    fail(ErrorCode::kUnsupported, "strings cannot be converted");
  }
  return elementwise(ops::Cast{to}, {x}, {to});
}

Tensor cast(const Tensor& x, ElementType to) {
  Tensor result = x.nominal == to ? x : cast(cast(x, dtype_of(to)), computed_dtype(to));
  result.nominal = to;
  return result;
}

Tensor operator+(const Tensor& a, const Tensor& b) { return binary(BinaryKind::kAdd, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return binary(BinaryKind::kSub, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return binary(BinaryKind::kMul, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return binary(BinaryKind::kDiv, a, b); }
Tensor operator+(const Tensor& a, double b) { return b == 0 ? a : a + number_like(b, a); }
Tensor operator*(const Tensor& a, double b) { return b == 1 ? a : a * number_like(b, a); }

}  // namespace neurun::core::onnx
