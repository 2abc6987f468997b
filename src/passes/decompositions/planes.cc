// Operations that treat each channel by itself, on images whose channels come first.
#include "ops/math/binary.h"
#include "ops/nn/normalize.h"
#include "ops/nn/resize.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

void resize_planes(Rewriter& rewriter, Node resize, ValueId planes, ValueId old) {
  resize.inputs[0] = rewriter.reshape_to(planes, rewriter.from_shapes({planes}, [](auto of) {
    return Integers{of[0][0] * of[0][1], of[0][2], of[0][3], 1};
  }));
  const ValueId resized = rewriter.emit_for(resize, rewriter.type(resize.outputs[0]));
  rewriter.reshape_to(resized, rewriter.shape_of(old));
}

void normalize_planes(Rewriter& rewriter, const Node& norm, ValueId planes) {
  const TensorType type{DType::kFloat32};
  const ValueId rows = rewriter.reshape_to(planes, rewriter.from_shapes({planes}, [](auto of) {
    return Integers{of[0][0], of[0][1], -1};
  }));
  const ops::LayerNorm by_row{norm.op.as<ops::InstanceNorm>()->epsilon};
  ValueId result = rewriter.emit_for({by_row, {rows}, {}, norm.origin}, type);
  for (std::size_t input = 1; input < norm.inputs.size(); ++input) {
    if (norm.inputs[input] == kOmitted) continue;
    result = rewriter.emit(ops::Binary{input == 1 ? ops::BinaryKind::kMul : ops::BinaryKind::kAdd},
                           {result, rewriter.reshape(norm.inputs[input], {-1, 1})}, type);
  }
  rewriter.reshape_to(result, rewriter.shape_of(planes));
}

}  // namespace

bool keep_planes(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const auto feeds_only = [&](ValueId id) {
    return id != kOmitted && graph.producer(id) != kNoNode && graph.sole_user(id) != kNoNode;
  };
  if (node.inputs.empty() || !feeds_only(node.inputs[0])) return false;
  const Node& between = graph.node(graph.producer(node.inputs[0]));
  const auto* resize = between.op.as<ops::Resize>();
  const auto* norm = between.op.as<ops::InstanceNorm>();
  const bool copies = resize != nullptr && resize->kind == ops::ResizeKind::kNearest;
  const bool normalizes = norm != nullptr && norm->groups == 0 && norm->clamp.is_none() &&
                          graph.type(between.inputs[0]).dtype == DType::kFloat32 &&
                          graph.type(node.inputs[0]).dtype == DType::kFloat32;
  if ((!copies && !normalizes) || !feeds_only(between.inputs[0]) || rewriter.is_pinned(between))
    return false;
  const NodeId before = graph.producer(between.inputs[0]);
  if (transpose_order(rewriter, graph.producer(node.outputs[0])) != Integers{0, 3, 1, 2} ||
      transpose_order(rewriter, before) != Integers{0, 2, 3, 1}) {
    return false;
  }
  const ValueId planes = graph.node(before).inputs[0];
  const Node copy = between;  // New nodes move the graph's.
  copies ? resize_planes(rewriter, copy, planes, rewriter.old_output())
         : normalize_planes(rewriter, copy, planes);
  return true;
}

}  // namespace neurun::core
