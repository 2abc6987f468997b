#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

/// The values that exist when a run reaches some node: the graph's inputs, and earlier results.
struct RunState {
  FunctionRef<KnownInput(ValueId)> value;
  /// Null before a run.
  const Resources* resources;
};

/// The longest run of a graph's nodes whose shapes follow from those known at its start, as a graph
/// of its own with concrete shapes. An ordinary model is one segment.
struct Segment {
  Graph graph;
  /// The source graph's ids of graph.inputs() and graph.outputs().
  std::vector<ValueId> source_inputs;
  std::vector<ValueId> source_outputs;
  /// If the first node's shapes depend on data, those that this segment is made for.
  std::optional<std::vector<TensorType>> first_outputs;
  /// The first source node after the segment.
  NodeId end = 0;
  bool is_last = false;
  /// The source graph's index in its model.
  std::uint32_t source_graph = 0;
};

/// With a budget, nodes that follow from shapes and constants alone are computed now. Throws
/// NeedsData if the first node needs something that `state` lacks.
Segment cut_segment(const Graph& source, NodeId start, const RunState& state,
                    const std::shared_ptr<MemoryBudget>& folding_budget);

/// The types of a node's outputs, given the data of all its inputs.
std::vector<TensorType> infer_with_data(const Graph& source, NodeId id, const RunState& state);

}  // namespace neurun::core
