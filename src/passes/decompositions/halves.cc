// Float16 arithmetic as float32 arithmetic, between conversions.
#include <algorithm>

#include "graph/dead_code.h"
#include "ops/convert/convert.h"
#include "ops/math/accumulate.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/order.h"
#include "ops/math/sliding.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

template <class... Ops>
bool is_among(const Op& op) {
  return (op.is<Ops>() || ...);
}

bool computes_in_any_float(const Op& op) {
  return is_among<ops::Unary, ops::Binary, ops::AddN, ops::Compare, ops::Reduce, ops::ArgReduce,
                  ops::Cumulative, ops::SegmentReduce, ops::SlidingReduce, ops::TopK, ops::Conv2D,
                  ops::DepthwiseConv2D, ops::TransposeConv2D, ops::Conv3D, ops::TransposeConv3D,
                  ops::FullyConnected, ops::BatchMatMul, ops::Pool2D, ops::Resize, ops::Softmax,
                  ops::L2Normalize, ops::LocalResponseNorm, ops::InstanceNorm, ops::LayerNorm,
                  ops::RmsNorm, ops::Lstm, ops::Gru, ops::Rnn, ops::Svdf>(op);
}

bool only_moves(const Op& op) {
  return op.keeps_bytes() ||
         is_among<ops::Concat, ops::Pack, ops::Split, ops::Unpack, ops::Pad, ops::Transpose,
                  ops::Slice, ops::StridedSlice, ops::Tile, ops::Select, ops::DepthToSpace,
                  ops::SpaceToDepth, ops::SpaceToBatch, ops::BatchToSpace>(op);
}

class HalfWidener {
 public:
  explicit HalfWidener(Rewriter& rewriter)
      : rewriter_(rewriter),
        graph_(rewriter.graph()),
        wide_(graph_.value_count(), kOmitted),
        is_computed_wide_(graph_.value_count()) {}

  void widen() && {
    const NodeId old_nodes = graph_.node_limit();
    for (const NodeId id : graph_.node_ids()) {
      const Node& node = graph_.node(id);
      const auto is_half_value = [&](ValueId value) { return is_half(value); };
      const bool reads_halves = std::ranges::any_of(node.inputs, is_half_value);
      if (node.op.is<ops::Cast>() && (reads_halves || is_half(node.outputs[0]))) {
        cast_in_two_steps(id);
      } else if (reads_halves && is_better_wide(id)) {
        compute_wide(id);
      } else {
        order_.push_back(id);
      }
    }
    if (graph_.node_limit() == old_nodes) return;
    graph_.reorder_nodes(order_);
    remove_dead_code(graph_);
  }

 private:
  [[nodiscard]] bool is_half(ValueId id) const {
    return id != kOmitted && graph_.type(id).dtype == DType::kFloat16;
  }

  /// Between wide values it lets the operations on both sides of it still fuse.
  [[nodiscard]] bool is_better_wide(NodeId node_id) const {
    const Node& node = graph_.node(node_id);
    if (computes_in_any_float(node.op) && rewriter_.is_refused(node_id)) return true;
    bool reads_one = false;
    for (const ValueId id : node.inputs) {
      if (!is_half(id) || graph_.value(id).constant) continue;
      if (!is_computed_wide_[id]) return false;
      reads_one = true;
    }
    return reads_one && (only_moves(node.op) || node.op.is<ops::Compare>());
  }

  ValueId add_wide_value(ValueId like) {
    const TensorType type{DType::kFloat32, graph_.type(like).shape};
    return graph_.add_value({type, graph_.value(like).name});
  }

  void add_cast(ValueId from, ValueId to, std::uint32_t origin) {
    order_.push_back(graph_.add_node({ops::Cast{}, {from}, {to}, origin}));
  }

  ValueId widened(ValueId id, std::uint32_t origin) {
    if (wide_[id] != kOmitted) return wide_[id];
    if (rewriter_.is_weight(id))
      return wide_[id] = rewriter_.emit_weights(ops::Dequantize{}, {id}, {DType::kFloat32});
    add_cast(id, wide_[id] = add_wide_value(id), origin);
    return wide_[id];
  }

  /// A result is rounded only for the readers that need it so.
  void compute_wide(NodeId id) {
    Node node = graph_.node(id);
    const std::vector<ValueId> results = node.outputs;
    for (ValueId& input : node.inputs) {
      if (is_half(input)) input = widened(input, node.origin);
    }
    for (ValueId& output : node.outputs) {
      if (!is_half(output)) continue;
      is_computed_wide_[output] = true;
      const ValueId wide = add_wide_value(output);
      wide_[std::exchange(output, wide)] = wide;
    }
    graph_.replace_node(id, node);
    order_.push_back(id);
    for (const ValueId result : results) {
      if (is_half(result)) add_cast(wide_[result], result, node.origin);
    }
  }

  void cast_in_two_steps(NodeId id) {
    Node node = graph_.node(id);
    if (rewriter_.is_refused(id)) {
      const ValueId between = add_wide_value(node.inputs[0]);
      add_cast(std::exchange(node.inputs[0], between), between, node.origin);
      graph_.replace_node(id, std::move(node));
    }
    order_.push_back(id);
  }

  Rewriter& rewriter_;
  Graph& graph_;
  /// By the float16 value.
  std::vector<ValueId> wide_;
  std::vector<bool> is_computed_wide_;
  std::vector<NodeId> order_;
};

bool casts(const Graph& graph, const Node& node, DType from, DType to) {
  return node.op.is<ops::Cast>() && graph.type(node.inputs[0]).dtype == from &&
         graph.type(node.outputs[0]).dtype == to;
}

/// Whether the value was widened from float16, and since then has only been moved for one reader.
bool holds_halves(const Rewriter& rewriter, ValueId id, int moves = 0) {
  constexpr int kMostMoves = 16;
  const Graph& graph = rewriter.graph();
  if (graph.producer(id) == kNoNode) return false;
  const Node& node = graph.node(graph.producer(id));
  if (casts(graph, node, DType::kFloat16, DType::kFloat32)) return true;
  const auto suits = [&](ValueId input) {
    if (input == kOmitted) return true;
    if (graph.type(input).dtype == DType::kFloat32) return holds_halves(rewriter, input, moves + 1);
    // The twin's shape must not depend on data.
    return graph.value(input).constant || node.op.is<ops::Gather>() || node.op.is<ops::Select>();
  };
  return (only_moves(node.op) || node.op.is<ops::Gather>()) && node.outputs.size() == 1 &&
         graph.sole_user(id) != kNoNode && moves < kMostMoves && !rewriter.is_pinned(node) &&
         graph.type(id).dtype == DType::kFloat32 && std::ranges::all_of(node.inputs, suits);
}

/// Those moves once more, on the float16 values.
ValueId as_halves(Rewriter& rewriter, ValueId id) {
  const Graph& graph = rewriter.graph();
  if (id == kOmitted || graph.type(id).dtype != DType::kFloat32) return id;
  Node node = graph.node(graph.producer(id));
  if (node.op.is<ops::Cast>()) return node.inputs[0];
  for (ValueId& input : node.inputs) input = as_halves(rewriter, input);
  return rewriter.emit_for(node, {DType::kFloat16});
}

}  // namespace

bool keep_halves_narrow(Rewriter& rewriter, const Node& node) {
  const bool narrows = casts(rewriter.graph(), node, DType::kFloat32, DType::kFloat16);
  if ((!narrows && !node.op.is<ops::Compare>()) || rewriter.is_pinned(node) ||
      !std::ranges::all_of(node.inputs, [&](ValueId id) { return holds_halves(rewriter, id); })) {
    return false;
  }
  Node narrow = node;
  for (ValueId& input : narrow.inputs) input = as_halves(rewriter, input);
  if (narrows) {
    narrow.op = ops::Reshape{};
    narrow.inputs.push_back(rewriter.shape_of(narrow.inputs[0]));
  }
  rewriter.emit_for(narrow, rewriter.type(node.outputs[0]));
  return true;
}

void compute_halves_as_floats(Rewriter& rewriter) { HalfWidener(rewriter).widen(); }

}  // namespace neurun::core
