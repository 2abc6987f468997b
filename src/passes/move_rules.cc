// Block moves and shuffles as transposes, and a concatenation that requantizes as a plain one.
#include "ops/convert/convert.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/rewriter.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

bool requantize_parts(Rewriter& rewriter, const Node& node) {
  const TensorType whole = rewriter.type(node.outputs[0]);
  std::vector<ValueId> parts = node.inputs;
  for (ValueId& part : parts) {
    const TensorType type = rewriter.type(part);
    if (type.quant.scale != 0 && whole.quant.scale != 0 && !type.same_encoding(whole)) {
      part = rewriter.emit(ops::Quantize{}, {part}, whole);
    }
  }
  if (parts == node.inputs) return false;
  rewriter.emit(node.op, parts, whole);
  return true;
}

/// Between the pixels of an image and its batches, with constant parameters.
bool move_batch_blocks(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const Shape in = graph.type(node.inputs[0]).shape;
  const Shape out = graph.type(node.outputs[0]).shape;
  const bool has_margins = node.inputs.size() > 2 && node.inputs[2] != kOmitted;
  if (in.rank() != 4 || !graph.value(node.inputs[1]).constant ||
      (has_margins && !graph.value(node.inputs[2]).constant)) {
    return false;
  }
  const Integers block = read_integers(graph.value(node.inputs[1]).view());
  if (block.size() != 2) return false;
  const Integers margins =
      has_margins ? read_integers(graph.value(node.inputs[2]).view()) : Integers(4);
  if (node.op.is<ops::SpaceToBatch>()) {
    const Integers padding{0, 0, margins[0], margins[1], margins[2], margins[3], 0, 0};
    const ValueId amounts = graph.add_constant({DType::kInt64, {4, 2}}, std::span(padding));
    const ValueId padded =
        rewriter.emit(ops::Pad{}, {node.inputs[0], amounts}, rewriter.type(node.inputs[0]));
    rewriter.rearrange(padded, {in[0], out[1], block[0], out[2], block[1], in[3]},
                       {2, 4, 0, 1, 3, 5}, out);
    return true;
  }
  const ValueId whole =
      rewriter.rearrange(node.inputs[0], {block[0], block[1], out[0], in[1], in[2], in[3]},
                         {2, 3, 0, 4, 1, 5}, {out[0], in[1] * block[0], in[2] * block[1], in[3]});
  const ValueId begin = graph.add_integers(Integers{0, margins[0], margins[2], 0});
  rewriter.emit(ops::Slice{}, {whole, begin, graph.add_integers({out.begin(), out.end()})},
                rewriter.type(whole));
  return true;
}

}  // namespace

bool rewrite_as_moves(Rewriter& rewriter, const Node& node) {
  if (node.op.is<ops::Concat>()) return requantize_parts(rewriter, node);
  if (node.inputs.empty() || node.inputs[0] == kOmitted ||
      !rewriter.graph()
           .type(node.inputs[0])
           .same_encoding(rewriter.graph().type(node.outputs[0]))) {
    return false;
  }
  if (node.op.is<ops::SpaceToBatch>() || node.op.is<ops::BatchToSpace>())
    return move_batch_blocks(rewriter, node);
  const Shape out = rewriter.graph().type(node.outputs[0]).shape;
  if (const auto* to_space = node.op.as<ops::DepthToSpace>()) {
    rewriter.depth_to_space(node.inputs[0], to_space->block, to_space->block);
  } else if (const auto* to_depth = node.op.as<ops::SpaceToDepth>()) {
    rewriter.rearrange(node.inputs[0],
                       {out[0] * out[1], to_depth->block, out[2], out[3] / to_depth->block},
                       {0, 2, 1, 3}, out);
  } else if (const auto* shuffle = node.op.as<ops::ChannelShuffle>()) {
    const int axis = resolve_axis(shuffle->axis, out.rank());
    rewriter.rearrange(node.inputs[0],
                       {out.product(0, axis), shuffle->groups, out[axis] / shuffle->groups,
                        out.product(axis + 1, out.rank())},
                       {0, 2, 1, 3}, out);
  } else {
    return false;
  }
  return true;
}

}  // namespace neurun::core
