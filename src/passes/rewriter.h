#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "ops/tensor/formulas.h"
#include "passes/passes.h"

namespace neurun::core {

using Integers = std::vector<std::int64_t>;

using ops::ShapeFormula;

/// Puts runs of new nodes in the places of old ones.
///
/// The graph's shapes are only a sample. A rule may rely on ranks, on which extents are 0 or 1, and
/// on the extents of constants. Any other extent it passes on through from_shapes(), or reads
/// through assume().
class Rewriter {
 public:
  /// A rule emits nodes, of which the last gives the old node's output, and returns true. Or else
  /// it emits nothing.
  using Rule = bool (*)(Rewriter& rewriter, const Node& node);

  Rewriter(Graph& graph, ShapeNotes& notes, const RewriteTargets& targets)
      : graph_(graph), notes_(notes), targets_(targets) {}

  /// Offers the rules each node that has one output and no empty tensor.
  void apply(std::span<const Rule> rules);

  [[nodiscard]] Graph& graph() const { return graph_; }
  /// A copy, since new values move the graph's.
  [[nodiscard]] TensorType type(ValueId id) const { return graph_.type(id); }
  /// Of the node that the rule was offered.
  [[nodiscard]] bool is_refused() const { return is_refused(current_); }
  [[nodiscard]] bool is_refused(NodeId id) const { return targets_.is_refused(graph_, id); }
  [[nodiscard]] bool is_pinned(const Node& node) const { return targets_.is_pinned(node); }

  /// Whether the value is a constant for every shape.
  [[nodiscard]] bool is_weight(ValueId id) const;
  /// A constant's data. If they follow from shapes, the rewrite now holds only while they stay.
  [[nodiscard]] std::optional<TensorView> fixed(ValueId id);
  /// An int64 constant that is computed anew for each shape.
  ValueId from_shapes(std::vector<ValueId> values, ShapeFormula formula);
  /// The formula's result now. The rewrite holds only for shapes that give the same.
  Integers assume(std::vector<ValueId> values, ShapeFormula formula);
  /// For a node with a new output that a pass adds itself. That then keeps its shape for those two,
  /// even if a later rule drops the node.
  void remember(const Node& node) { notes_.nodes.push_back(node); }
  /// A value for those two, with the shape that the offered node gives its output.
  ValueId old_output();
  /// A parameter that an operation makes of constants.
  ValueId compute(Op op, std::vector<ValueId> inputs, TensorType like);

  /// The result has the encoding of `like`.
  ValueId emit(Op op, std::vector<ValueId> inputs, TensorType like);
  /// The same for what prepares weights. Of constants it is one, made when a kernel reads it.
  ValueId emit_weights(Op op, std::vector<ValueId> inputs, TensorType like);
  /// A changed copy of an earlier node, which messages and placement go on knowing it as.
  ValueId emit_for(const Node& earlier, TensorType like);
  /// For an operation that takes a list of integers and keeps the encoding.
  ValueId move_with(Op op, ValueId input, const Integers& parameter);
  /// One extent may be -1.
  ValueId reshape(ValueId input, const Integers& shape);
  /// `shape` is a constant, as from_shapes() gives.
  ValueId reshape_to(ValueId input, ValueId shape);
  ValueId shape_of(ValueId value);
  /// Sees the input as `axes`, puts those in `order`, and sees that as `result`.
  ValueId rearrange(ValueId input, ValueId axes, const Integers& order, ValueId result);
  ValueId depth_to_space(ValueId image, std::int64_t height, std::int64_t width);

 private:
  /// Notes a node with a new output, and infers that.
  const Node& note(Op op, std::vector<ValueId> inputs, TensorType like);

  Graph& graph_;
  ShapeNotes& notes_;
  const RewriteTargets& targets_;
  std::vector<NodeId> order_;
  NodeId current_ = kNoNode;
  std::uint32_t origin_ = 0;
  ValueId old_output_ = kOmitted;
};

/// Output axis i is input axis order[i]. Nothing unless the node is a Transpose in a constant order
/// that keeps the encoding.
std::optional<Integers> transpose_order(Rewriter& rewriter, NodeId id);

}  // namespace neurun::core
