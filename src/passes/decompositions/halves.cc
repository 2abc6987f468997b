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
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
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
  return (op.keeps_bytes() && !op.is<ops::Bitcast>()) ||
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
      } else if (reads_halves && (computes_in_any_float(node.op) ? rewriter_.is_refused(id)
                                                                 : moves_wide_values(node))) {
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

  /// Then the operations on both sides of it can still fuse.
  [[nodiscard]] bool moves_wide_values(const Node& node) const {
    bool reads_one = false;
    for (const ValueId id : node.inputs) {
      if (!is_half(id) || graph_.value(id).constant) continue;
      if (!is_computed_wide_[id]) return false;
      reads_one = true;
    }
    return reads_one && only_moves(node.op);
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

}  // namespace

void compute_halves_as_floats(Rewriter& rewriter) { HalfWidener(rewriter).widen(); }

}  // namespace neurun::core
