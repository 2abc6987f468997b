// Block moves and shuffles as transposes, a concatenation that requantizes as a plain one, and
// picking rows of a table as a Gather.
#include "ops/convert/convert.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"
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

/// A cast that only gives the model's input or output a scale, or takes it away, needs no copy.
bool relabel_in_place(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const TensorType out = rewriter.type(node.outputs[0]);
  const bool is_at_an_end =
      graph.producer(node.inputs[0]) == kNoNode || graph.is_output(node.outputs[0]);
  if (!is_at_an_end || !is_8_bit(out.dtype) || graph.type(node.inputs[0]).dtype != out.dtype ||
      rewriter.is_pinned(node)) {
    return false;
  }
  rewriter.emit(ops::Reshape{}, {node.inputs[0], rewriter.shape_of(node.inputs[0])}, out);
  return true;
}

/// Between the pixels of an image and its batches, with constant parameters.
bool move_batch_blocks(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const ValueId image = node.inputs[0];
  ValueId margins = node.inputs.size() > 2 ? node.inputs[2] : kOmitted;
  const std::optional<TensorView> given = rewriter.fixed(node.inputs[1]);
  if (graph.type(image).shape.rank() != 4 || !given || given->size() != 2 ||
      (margins != kOmitted && !graph.value(margins).constant)) {
    return false;
  }
  const std::int64_t height = read_integers(*given)[0];
  const std::int64_t width = read_integers(*given)[1];

  // The margins may follow from the image's size, so they are passed on, with a row for each axis.
  const auto compute = [&](Op op, ValueId input, std::initializer_list<ValueId> parameters) {
    std::vector inputs{input};
    inputs.insert(inputs.end(), parameters);
    return rewriter.compute(std::move(op), std::move(inputs), graph.type(input));
  };
  const auto list = [&](const Integers& integers) { return graph.add_integers(integers); };
  const auto pairs = [&](ValueId id) { return compute(ops::Reshape{}, id, {list({2, 2})}); };
  margins = compute(ops::Pad{}, pairs(margins != kOmitted ? margins : list({0, 0, 0, 0})),
                    {pairs(list({1, 1, 0, 0}))});

  const ValueId old = rewriter.old_output();
  if (node.op.is<ops::SpaceToBatch>()) {
    const ValueId padded = rewriter.emit(ops::Pad{}, {image, margins}, rewriter.type(image));
    const ValueId axes = rewriter.from_shapes({image, old}, [=](auto of) {
      return Integers{of[0][0], of[1][1], height, of[1][2], width, of[0][3]};
    });
    rewriter.rearrange(padded, axes, {2, 4, 0, 1, 3, 5}, rewriter.shape_of(old));
    return true;
  }
  const ValueId axes = rewriter.from_shapes({image, old}, [=](auto of) {
    return Integers{height, width, of[1][0], of[0][1], of[0][2], of[0][3]};
  });
  const ValueId uncropped = rewriter.from_shapes({image, old}, [=](auto of) {
    return Integers{of[1][0], of[0][1] * height, of[0][2] * width, of[0][3]};
  });
  const ValueId whole = rewriter.rearrange(image, axes, {2, 3, 0, 4, 1, 5}, uncropped);
  const ValueId befores = compute(ops::Slice{}, margins, {list({0, 0}), list({4, 1})});
  const ValueId begin = compute(ops::Reshape{}, befores, {list({4})});
  rewriter.emit(ops::Slice{}, {whole, begin, rewriter.shape_of(old)}, rewriter.type(whole));
  return true;
}

/// Backends read only the wanted rows of a constant that a Gather takes.
bool gather_table_rows(Rewriter& rewriter, const Node& node, const ops::GatherNd& op) {
  const Shape indexes = rewriter.type(node.inputs[1]).shape;
  if (op.batch_dims != 0 || !rewriter.is_weight(node.inputs[0]) || indexes.rank() < 2 ||
      indexes.last() != 1) {
    return false;
  }
  const ValueId shape = rewriter.from_shapes(
      {node.inputs[1]}, [](auto of) { return Integers(of[0].begin(), of[0].end() - 1); });
  const ValueId rows = rewriter.reshape_to(node.inputs[1], shape);
  rewriter.emit(ops::Gather{.counts_back = op.counts_back}, {node.inputs[0], rows},
                rewriter.type(node.outputs[0]));
  return true;
}

}  // namespace

bool rewrite_as_moves(Rewriter& rewriter, const Node& node) {
  if (node.op.is<ops::Concat>()) return requantize_parts(rewriter, node);
  if (node.op.is<ops::Cast>()) return relabel_in_place(rewriter, node);
  if (node.inputs.empty() || node.inputs[0] == kOmitted ||
      !rewriter.graph()
           .type(node.inputs[0])
           .same_encoding(rewriter.graph().type(node.outputs[0]))) {
    return false;
  }
  if (node.op.is<ops::SpaceToBatch>() || node.op.is<ops::BatchToSpace>())
    return rewriter.is_refused() && move_batch_blocks(rewriter, node);
  if (const auto* pick = node.op.as<ops::GatherNd>())
    return gather_table_rows(rewriter, node, *pick);
  const ValueId input = node.inputs[0];
  if (const auto* to_space = node.op.as<ops::DepthToSpace>()) {
    rewriter.depth_to_space(input, to_space->block, to_space->block);
  } else if (const auto* to_depth = node.op.as<ops::SpaceToDepth>()) {
    const ValueId old = rewriter.old_output();
    const ValueId axes = rewriter.from_shapes({old}, [block = to_depth->block](auto of) {
      const Shape& out = of[0];
      return Integers{out[0] * out[1], block, out[2], out[3] / block};
    });
    rewriter.rearrange(input, axes, {0, 2, 1, 3}, rewriter.shape_of(old));
  } else if (const auto* shuffle = node.op.as<ops::ChannelShuffle>()) {
    const ValueId old = rewriter.old_output();
    const ValueId axes = rewriter.from_shapes({old}, [op = *shuffle](auto of) {
      const Shape& out = of[0];
      const int axis = resolve_axis(op.axis, out.rank());
      return Integers{out.product(0, axis), op.groups, out[axis] / op.groups,
                      out.product(axis + 1, out.rank())};
    });
    rewriter.rearrange(input, axes, {0, 2, 1, 3}, rewriter.shape_of(old));
  } else {
    return false;
  }
  return true;
}

}  // namespace neurun::core
