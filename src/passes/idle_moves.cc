#include <algorithm>

#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// Whether the node copies its input as it is, if its output has the same shape.
bool is_idle_in_one_shape(Rewriter& rewriter, const Node& node) {
  const Op& op = node.op;
  if (!op.is<ops::StridedSlice>()) {
    return op.keeps_bytes() || op.is<ops::Slice>() || op.is<ops::Pad>() ||
           op.is<ops::BroadcastTo>() || op.is<ops::Tile>();
  }
  const auto goes_forward = [](std::int64_t step) { return step > 0; };
  const std::optional<TensorView> steps = rewriter.fixed(node.inputs[3]);
  return steps && std::ranges::all_of(read_integers(*steps), goes_forward);
}

}  // namespace

void drop_idle_moves(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    if (node.inputs.empty() || node.inputs[0] == kOmitted || node.outputs.size() != 1) continue;
    const ValueId input = node.inputs[0];
    const ValueId output = node.outputs[0];
    if (graph.type(input) != graph.type(output) || graph.is_output(output) ||
        graph.value(input).constant || rewriter.is_pinned(node) ||
        !is_idle_in_one_shape(rewriter, node)) {
      continue;
    }
    rewriter.assume({input, output}, [](auto of) { return Integers{of[0] == of[1] ? 1 : 0}; });
    graph.remove_node(id);
    graph.replace_uses(output, input);
  }
}

}  // namespace neurun::core
