#include <algorithm>

#include "base/checked.h"
#include "import/onnx/compose/compose.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"

namespace neurun::core::onnx {
namespace {

ops::Reduce reduction(ReduceKind kind, bool keeps_axes) {
  return {kind, keeps_axes, kind == ReduceKind::kMax || kind == ReduceKind::kMin};
}

bool is_constant_matrix(const Tensor& x) { return x.is_constant() && x.rank() == 2; }

/// Of a stack of matrices, which a product can read either way round.
struct RightOperand {
  explicit RightOperand(const Tensor& b) {
    const Tensor swapped = swap_axes(b, -1, -2);
    is_transposed = swapped.is_plain();
    value = is_transposed ? swapped : b;
  }
  Tensor value;
  bool is_transposed;
};

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  Builder& builder = a.builder();
  if (b.has_rank() && b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  if (a.has_rank() && a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  if (!a.has_rank() || !b.has_rank()) return builder.emit(ops::BatchMatMul{}, {a, b});
  require(a.rank() > 0 && b.rank() > 0, "a scalar is no matrix");

  // Weights are packed only on the right.
  if (is_constant_matrix(a) && !b.is_constant() && b.place_of(-2) == b.stored().rank() - 1) {
    return swap_axes(matmul(swap_axes(b, -1, -2), swap_axes(a, 0, 1)), -1, -2);
  }
  const RightOperand right(b);
  const ops::BatchMatMul op{.transpose_b = right.is_transposed};
  if (b.rank() == 2) {
    const Tensor rows = a.with_last(-1);
    Extents shape = rows.stored().extents();
    shape.back() = b.extent(1);
    return builder.emit(op, {rows.stored(), right.value}, {shape, a.encoding()}).seen_like(rows);
  }
  const auto batches = [](Extents extents) { return Extents(extents.begin(), extents.end() - 2); };
  Extents shape = *broadcast_shapes(batches(a.extents()), batches(b.extents()));
  shape.insert(shape.end(), {a.extent(-2), b.extent(-1)});
  return builder.emit(op, {a, right.value}, {shape, a.encoding()});
}

Tensor reduce(ReduceKind kind, const Tensor& x, const Integers& axes, bool keeps_axes) {
  Builder& builder = x.builder();
  if (!x.has_rank()) return builder.emit(reduction(kind, keeps_axes), {x, builder.integers(axes)});
  if (axes.empty() || x.rank() == 0) return x;
  Extents shape = x.stored().extents();
  Integers places;
  for (const std::int64_t axis : axes) shape[places.emplace_back(x.place_of(axis))] = 1;
  std::ranges::sort(places);
  const Tensor kept = builder
                          .emit(reduction(kind, true), {x.stored(), builder.integers(places)},
                                {shape, x.encoding()})
                          .seen_like(x);
  return keeps_axes ? kept : squeeze(kept, axes);
}

Tensor reduce(ReduceKind kind, const Tensor& x, const Tensor& axes, bool keeps_axes) {
  if (const std::optional<Integers> known = axes.integers())
    return reduce(kind, x, *known, keeps_axes);
  KnownShape shape;
  if (x.has_rank() && keeps_axes) shape = open_extents(x.rank());
  return x.builder().emit(reduction(kind, keeps_axes), {x, axes}, {shape, x.encoding()});
}

Tensor softmax(const Tensor& x, std::int64_t axis, bool takes_log) {
  if (!x.has_rank()) {
    return x.builder().emit(ops::Softmax{1, checked_cast<std::int32_t>(axis), takes_log}, {x});
  }
  const Tensor rows = x.with_last(axis);
  return elementwise(ops::Softmax{.log = takes_log}, {rows.stored()}, x.encoding()).seen_like(rows);
}

}  // namespace neurun::core::onnx
