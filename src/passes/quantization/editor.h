// What the rules of fold_quantization() share.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

namespace quantization {

/// Edits a graph whose shapes may be open. Nodes are out of order until finish().
class Editor {
 public:
  Editor(Graph& graph, std::shared_ptr<MemoryBudget> budget)
      : graph_(graph), budget_(std::move(budget)) {}

  /// A rule gives a value that equals the node's only output, or else kOmitted.
  using Rule = ValueId (*)(Editor& editor, const Node& node);
  bool apply(Rule rule, NodeId id);
  /// Has the node's outputs computed as `op` of each of `sources` instead.
  void redefine(NodeId id, const Op& op, const std::vector<ValueId>& sources);
  void finish();

  [[nodiscard]] Graph& graph() const { return graph_; }
  /// These two are copies, since new values and nodes move the graph's.
  [[nodiscard]] TensorType type(ValueId id) const { return graph_.type(id); }
  /// Nothing unless has_operands() holds for it.
  [[nodiscard]] std::optional<Node> maker(ValueId id) const;
  [[nodiscard]] bool is_constant(ValueId id) const { return graph_.value(id).constant.has_value(); }
  /// Whether only one node reads its elements.
  [[nodiscard]] bool is_read_once(ValueId id) const;
  /// The 8-bit value that it is dequantized from, or else kOmitted.
  [[nodiscard]] ValueId steps_of(ValueId id) const;

  /// Constants are folded at once.
  ValueId emit(Op op, std::vector<ValueId> inputs, TensorType type);
  /// Adds a node whose outputs have the names and shapes of those of `old`, and the encoding of
  /// `like`. They take over the readers of those shapes.
  std::vector<ValueId> emit_twin(const Node& old, Op op, std::vector<ValueId> inputs,
                                 const TensorType& like);
  /// Has the nodes that read only the shape of one value read another's.
  void pass_on_shape_readers(ValueId from, ValueId to);

 private:
  Graph& graph_;
  std::shared_ptr<MemoryBudget> budget_;
  std::uint32_t origin_ = 0;
  bool is_changed_ = false;
};

/// Whether it has the inputs and the output that the rules take for granted. Nodes are checked only
/// when their shapes are known.
bool has_operands(const Node& node);
/// A Cast that changes only what 8-bit numbers stand for.
bool relabels(const Graph& graph, const Node& node);

// moves.cc

/// Moves a Dequantize or a relabelling below an operation that only picks elements.
bool sink_conversion(Editor& editor, NodeId id);
/// Whether that leaves a value the result of a Dequantize.
bool comes_from_steps(const Editor& editor, ValueId id);
ValueId merge_relabellings(Editor& editor, const Node& node);
/// How many of its first inputs to quantize instead of its output, if that is no worse.
std::size_t count_inputs_to_quantize(const Node& node);

// layers.cc

/// Makes a layer of dequantized operands one that keeps its sums.
ValueId multiply_steps(Editor& editor, const Node& node);
/// Takes a bias, a conversion or scales into such a layer.
ValueId absorb_into_layer(Editor& editor, const Node& node);
/// The layer's result in 8 bits, or else kOmitted.
ValueId quantize_layer(Editor& editor, const Node& layer, const TensorType& like);

}  // namespace quantization
}  // namespace neurun::core
