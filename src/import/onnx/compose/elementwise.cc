#include <algorithm>

#include "base/error.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/constants.h"
#include "ops/convert/convert.h"
#include "ops/nn/matmul.h"

namespace neurun::core::onnx {
namespace {

auto count_long_axes(const Tensor& x) {
  return std::ranges::count_if(x.extents(), [](Extent extent) { return !extent.is(1); });
}

/// Whether it follows from a product of two computed tensors, as attention's scores do. Transposing
/// those would keep that from being fused, while their bias is the same in every layer.
bool holds_scores(const Tensor& x) {
  constexpr int kMostSteps = 4;
  const Graph& graph = x.builder().graph();
  NodeId maker = graph.producer(x.id());
  for (int step = 0; step < kMostSteps && maker != kNoNode && x.is_plain(); ++step) {
    const Node& node = graph.node(maker);
    if (node.op.is<ops::BatchMatMul>()) return !x.builder().facts(node.inputs[1]).is_constant;
    if (!node.op.is<ops::Binary>()) break;
    maker = graph.producer(node.inputs[0]);
  }
  return false;
}

/// The operand whose stored order the others follow, being the dearest to transpose.
const Tensor& leader_of(const Tensors& operands) {
  return *std::ranges::max_element(operands, {}, [](const Tensor& x) {
    return std::tuple(!x.is_constant(), count_long_axes(x), x.rank(), holds_scores(x),
                      !x.is_plain());
  });
}

Tensor with_rank_at_least(const Tensor& x, int rank) {
  const AxisOrder added = plain_order(rank - x.rank());
  return unsqueeze(x, {added.begin(), added.end()});
}

/// The elements of a list of int64, unless some are open.
std::optional<Extents> settled_list(const Tensor& x) {
  if (x.dtype() != DType::kInt64 || !x.has_rank() || x.rank() != 1) return std::nullopt;
  const std::optional<Extents> elements = x.elements();
  return elements && std::ranges::none_of(*elements, &Extent::is_open) ? elements : std::nullopt;
}

/// Before each Expand, PyTorch looks for -1 in the shape and puts 1 in its place. An extent is
/// never negative, so these two know the result, and the shape is not lost.
Tensor known_equality(const Tensor& a, const Tensor& b) {
  const std::optional<Extents> left = settled_list(a);
  const std::optional<Extents> right = left ? settled_list(b) : std::nullopt;
  if (!right || right->size() != left->size()) return {};
  std::vector<double> answers;
  for (std::size_t i = 0; i < left->size(); ++i) {
    const Extent x = (*left)[i];
    const Extent y = (*right)[i];
    if (!x.is(y) && !(x.is_known() && y.is_known()) && std::min(x.number, y.number) >= 0) return {};
    answers.push_back(x.is(y) ? 1 : 0);
  }
  return a.builder().numbers(answers, {DType::kBool, {std::ssize(answers)}});
}

Tensor known_selection(const Tensor& condition, const Tensor& a, const Tensor& b) {
  const std::optional<Extents> if_so = settled_list(a);
  std::optional<Extents> chosen = if_so ? settled_list(b) : std::nullopt;
  if (!chosen || chosen->size() != if_so->size() || condition.dtype() != DType::kBool ||
      !condition.has_rank() || condition.rank() != 1) {
    return {};
  }
  const std::optional<Integers> holds = condition.integers();
  if (!holds || holds->size() != chosen->size()) return {};
  for (std::size_t i = 0; i < holds->size(); ++i) {
    if ((*holds)[i] != 0) (*chosen)[i] = (*if_so)[i];
  }
  return a.builder().list(*chosen);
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
  if (const Tensor known = kind == CompareKind::kEqual ? known_equality(a, b) : Tensor())
    return known;
  return elementwise(ops::Compare{kind}, {a, b}, {DType::kBool});
}

Tensor compare(CompareKind kind, const Tensor& a, double b) {
  return compare(kind, a, number_like(b, a));
}

Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b) {
  if (const Tensor known = known_selection(condition, a, b)) return known;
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
