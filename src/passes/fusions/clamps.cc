#include "passes/fusions/clamps.h"

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core {
namespace {

void if_it_clamps(const Op& op, auto&& f) {
  if (const auto* conv = op.as<ops::Conv2D>()) f(*conv);
  if (const auto* depthwise = op.as<ops::DepthwiseConv2D>()) f(*depthwise);
  if (const auto* dense = op.as<ops::FullyConnected>()) f(*dense);
  if (const auto* blocks = op.as<ops::BlockMatMul>()) f(*blocks);
  if (const auto* transposed = op.as<ops::TransposeConv2D>()) f(*transposed);
  if (const auto* pool = op.as<ops::Pool2D>()) f(*pool);
  if (const auto* binary = op.as<ops::Binary>()) f(*binary);
  if (const auto* unary = op.as<ops::Unary>(); unary && unary->kind == ops::UnaryKind::kClamp) {
    f(*unary);
  }
}

}  // namespace

std::optional<Clamp> clamp_of(const Op& op) {
  std::optional<Clamp> clamp;
  if_it_clamps(op, [&](const auto& typed) { clamp = typed.clamp; });
  return clamp;
}

Op with_clamp(const Op& op, Clamp clamp) {
  Op changed = op;
  if_it_clamps(op, [&](auto typed) {
    typed.clamp = clamp;
    changed = typed;
  });
  return changed;
}

}  // namespace neurun::core
