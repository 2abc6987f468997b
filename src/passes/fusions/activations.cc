#include <cmath>

#include "ops/math/unary.h"
#include "passes/fusions/clamps.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// A fused bound rounds half away from zero and a separate clamp half to even, so a quantized clamp
/// moves only if that makes no difference.
bool clamps_alike_when_fused(const TensorType& type, Clamp clamp) {
  if (!type.is_quantized()) return is_float(type.dtype);
  const auto rounds_alike = [&](float bound) {
    return std::round(bound / type.quant.scale) == std::nearbyint(double{bound} / type.quant.scale);
  };
  return rounds_alike(clamp.min) && rounds_alike(clamp.max);
}

}  // namespace

void fuse_activations(Graph& graph) {
  for (const NodeId id : graph.node_ids()) {
    const auto* unary = graph.node(id).op.as<ops::Unary>();
    if (unary == nullptr || unary->kind != ops::UnaryKind::kClamp) continue;
    const Clamp outer = unary->clamp;
    const ValueId input = graph.node(id).inputs[0];
    const ValueId output = graph.node(id).outputs[0];
    const NodeId before = graph.producer(input);
    if (before == kNoNode || graph.sole_user(input) != id ||
        !graph.type(input).same_encoding(graph.type(output)) ||
        !clamps_alike_when_fused(graph.type(output), outer)) {
      continue;
    }
    Node fused = graph.node(before);
    const std::optional<Clamp> inner = clamp_of(fused.op);
    if (!inner) continue;
    fused.op = with_clamp(fused.op, {.min = static_cast<float>(outer.apply(inner->min)),
                                     .max = static_cast<float>(outer.apply(inner->max))});
    fused.outputs = {output};
    graph.remove_node(id);
    graph.replace_node(before, std::move(fused));
  }
}

}  // namespace neurun::core
