// Float32 windows that are pools in disguise.
#include <cmath>

#include "ops/math/sliding.h"
#include "ops/math/unary.h"
#include "ops/nn/pooling.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

void take_root_of_mean_square(Rewriter& rewriter, const Node& node, ops::Pool2D pool) {
  const TensorType type{DType::kFloat32};
  const Clamp clamp = std::exchange(pool.clamp, {});
  pool.kind = ops::PoolKind::kAverage;
  const ValueId squares = rewriter.emit(ops::Unary{ops::UnaryKind::kSquare}, node.inputs, type);
  const ValueId root = rewriter.emit(ops::Unary{ops::UnaryKind::kSqrt},
                                     {rewriter.emit(pool, {squares}, type)}, type);
  if (!clamp.is_none()) rewriter.emit(ops::Unary{ops::UnaryKind::kClamp, clamp}, {root}, type);
}

/// The axes after the window's are the channels.
bool slide_as_max_pool(Rewriter& rewriter, const Node& node, const ops::SlidingReduce& op) {
  const ValueId x = node.inputs[0];
  const int rank = rewriter.type(x).shape.rank();
  const int axis = resolve_axis(op.axis, rank);
  const ops::WindowAxis& window = op.window;
  // A pool's window that lies wholly in the padding gives zero.
  if (op.kind != ops::ReduceKind::kMax || axis == rank - 1 || window.dilation != 1 ||
      std::max(window.before, window.after) >= op.taps || !rewriter.is_weight(node.inputs[1]) ||
      rewriter.fixed(node.inputs[1])->as<float>()[0] != -INFINITY) {
    return false;
  }
  const ValueId old = rewriter.old_output();
  const ValueId rows = rewriter.reshape_to(x, rewriter.from_shapes({x}, [=](auto of) {
    return Integers{1, of[0].product(0, axis), of[0][axis], of[0].product(axis + 1, rank)};
  }));
  const ValueId pooled = rewriter.emit(ops::Pool2D{.width = op.taps, .window = {.x = window}},
                                       {rows}, {DType::kFloat32});
  rewriter.reshape_to(pooled, rewriter.shape_of(old));
  return true;
}

}  // namespace

bool rewrite_as_pool(Rewriter& rewriter, const Node& node) {
  const auto* pool = node.op.as<ops::Pool2D>();
  const auto* sliding = node.op.as<ops::SlidingReduce>();
  if ((sliding == nullptr && (pool == nullptr || pool->kind != ops::PoolKind::kL2)) ||
      rewriter.type(node.inputs[0]).dtype != DType::kFloat32 || !rewriter.is_refused()) {
    return false;
  }
  if (sliding != nullptr) return slide_as_max_pool(rewriter, node, *sliding);
  take_root_of_mean_square(rewriter, node, *pool);
  return true;
}

}  // namespace neurun::core
