#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "passes/passes.h"

namespace neurun::core {

class MemoryBudget;

/// The values that exist when a run reaches some node: the graph's inputs, and earlier results.
struct RunState {
  FunctionRef<KnownInput(ValueId)> value;
  /// Null before a run.
  const Resources* resources;
};

/// The longest run of a graph's nodes whose shapes follow from those known at its start. An
/// ordinary model is one segment.
struct Segment {
  /// The source graph's index in its model.
  std::uint32_t source_graph = 0;
  /// The source graph's ids of what it reads from before its start, and of what is read after it.
  std::vector<ValueId> source_inputs;
  std::vector<ValueId> source_outputs;
  /// The first source node after the segment.
  NodeId end = 0;
  bool is_last = false;
  /// Whether the shapes of its first node's outputs depend on data.
  bool needs_data = false;
};

/// What decides all of a segment's shapes: those of its inputs, and then, if it needs data, those
/// of its first node's outputs.
using Extents = std::vector<Shape>;

/// A segment as a graph of its own, with the shapes of one run.
struct Cutting {
  Segment segment;
  Extents extents;
  Graph graph;
  ShapeNotes notes;
  /// The shapes that the source binds its values to.
  std::vector<std::pair<ValueId, Shape>> declared;
};

/// With a budget, nodes that follow from shapes and constants alone become constants, and an If
/// that they decide becomes its branch. Throws NeedsData if the first node needs something that
/// `state` lacks.
Cutting cut_segment(std::span<const Graph> graphs, std::uint32_t graph, NodeId start,
                    const RunState& state, const std::shared_ptr<MemoryBudget>& folding_budget);

/// Whether a value is small enough to be computed while planning, and kept with the plan.
bool is_foldable(const TensorType& type);

/// The types of a node's outputs, given the data of all its inputs.
std::vector<TensorType> infer_with_data(const Graph& source, NodeId id, const RunState& state);

}  // namespace neurun::core
