// The resizes that backends tune, among those of any axes.
#include <algorithm>

#include "ops/nn/resample.h"
#include "ops/nn/resize.h"
#include "ops/support/numbers.h"
#include "passes/rules.h"

namespace neurun::core {

bool rewrite_as_resize(Rewriter& rewriter, const Node& node) {
  const auto* op = node.op.as<ops::Resample>();
  if (op == nullptr) return false;
  const ValueId x = node.inputs[0];
  const TensorType in = rewriter.type(x);
  const TensorType out = rewriter.type(node.outputs[0]);
  const bool copies = op->interpolation == ops::Interpolation::kNearest && in.same_encoding(out);
  const bool blends = op->interpolation == ops::Interpolation::kLinear &&
                      (is_float(in.dtype) || ops::is_narrow_quantized(in));
  if (in.shape.rank() != 4 || (!copies && !blends) || op->fit != ops::Fit::kStretch ||
      op->spacing.coordinates == ops::Coordinates::kCrop) {
    return false;
  }

  std::array<float, 4> scales{};
  if (node.inputs.size() > 1 && node.inputs[1] != kOmitted) {
    const std::optional<TensorView> given = rewriter.fixed(node.inputs[1]);
    if (!given) return false;
    const std::vector<double> listed = read_reals(*given);
    for (std::size_t i = 0; i < listed.size(); ++i) {
      scales.at(op->axes[i]) = static_cast<float>(listed[i]);
    }
  }
  const ValueId old = rewriter.old_output();
  const auto is_planar = [scales, widens = blends && op->antialias](auto of) {
    const auto along = [&](int axis) {
      return ops::Stretch(of[0][axis], of[1][axis], scales.at(axis));
    };
    const bool is_wider = widens && std::min(along(1).scale, along(2).scale) < 1;
    return Integers{along(0).is_idle() && along(3).is_idle() && !is_wider ? 1 : 0};
  };
  if (rewriter.assume({x, old}, is_planar)[0] == 0) return false;
  const ValueId size =
      rewriter.from_shapes({old}, [](auto of) { return Integers{of[0][1], of[0][2]}; });
  rewriter.emit(ops::Resize{.kind = copies ? ops::ResizeKind::kNearest : ops::ResizeKind::kBilinear,
                            .spacing = op->spacing,
                            .scales = {scales[1], scales[2]}},
                {x, size}, out);
  return true;
}

bool resize_planes(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const auto is_passed_on = [&](ValueId id) {
    return id != kOmitted && graph.producer(id) != kNoNode && graph.sole_user(id) != kNoNode;
  };
  if (node.inputs.empty() || !is_passed_on(node.inputs[0])) return false;
  const Node& between = graph.node(graph.producer(node.inputs[0]));
  const auto* op = between.op.as<ops::Resize>();
  if (op == nullptr || op->kind != ops::ResizeKind::kNearest || !is_passed_on(between.inputs[0]) ||
      !graph.value(between.inputs[1]).constant || rewriter.is_pinned(between)) {
    return false;
  }
  const NodeId before = graph.producer(between.inputs[0]);
  if (transpose_order(rewriter, graph.producer(node.outputs[0])) != Integers{0, 3, 1, 2} ||
      transpose_order(rewriter, before) != Integers{0, 2, 3, 1}) {
    return false;
  }
  const ValueId planes = graph.node(before).inputs[0];
  Node resize = between;  // A copy, since new nodes move the graph's.
  const ValueId old = rewriter.old_output();
  resize.inputs[0] = rewriter.reshape_to(planes, rewriter.from_shapes({planes}, [](auto of) {
    return Integers{of[0][0] * of[0][1], of[0][2], of[0][3], 1};
  }));
  const ValueId resized = rewriter.emit_for(resize, rewriter.type(old));
  rewriter.reshape_to(resized, rewriter.shape_of(old));
  return true;
}

}  // namespace neurun::core
