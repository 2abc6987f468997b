#include "plan/segment.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/inference.h"
#include "ops/control/control_flow.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/reshape.h"

namespace neurun::core {
namespace {

/// A graph whose nodes are being copied, and the copy of each of its values so far.
struct Original {
  const Graph& graph;
  std::unordered_map<ValueId, ValueId> copies{};
};

class SegmentCutter {
 public:
  SegmentCutter(std::span<const Graph> graphs, std::uint32_t graph, const RunState& state,
                const std::shared_ptr<MemoryBudget>& folding_budget)
      : graphs_(graphs),
        source_(graphs[graph]),
        main_{source_},
        state_(state),
        folding_budget_(folding_budget) {
    segment_.source_graph = graph;
  }

  Cutting cut(NodeId start) && {
    NodeId id = start;
    while (id < source_.node_limit() &&
           try_append(main_, source_.node(id), id == start ? id : kNoNode))
      ++id;
    segment_.end = id;
    segment_.is_last = id == source_.node_limit();
    Extents extents;
    for (const ValueId input : inputs_) extents.push_back(graph_.type(input).shape);
    extents.insert(extents.end(), first_outputs_.begin(), first_outputs_.end());
    graph_.set_inputs(std::move(inputs_));
    name_outputs(start);
    return {std::move(segment_), std::move(extents), std::move(graph_), std::move(notes_),
            std::move(declared_)};
  }

 private:
  /// What planning may rely on. The data of a value from outside can change from run to run.
  [[nodiscard]] std::vector<KnownInput> inputs_of(const Original& from, const Node& node) const {
    std::vector<KnownInput> inputs = known_inputs(from.graph, node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].type == nullptr || inputs[i].has_data) continue;
      if (const auto copy = from.copies.find(node.inputs[i]); copy != from.copies.end()) {
        inputs[i] = known_input(graph_.value(copy->second));
      } else {
        inputs[i].type = state_.value(node.inputs[i]).type;
      }
    }
    return inputs;
  }

  /// `first` is the node's id if it starts the segment.
  bool try_append(Original& from, const Node& node, NodeId first = kNoNode) {
    if (node.op.is<ops::If>() && try_inline(from, node)) return true;
    const std::vector<KnownInput> inputs = inputs_of(from, node);
    std::vector<TensorType> outputs;
    try {
      outputs = infer_outputs(from.graph, node, inputs);
    } catch (const NeedsData&) {
      if (first == kNoNode) return false;
      outputs = infer_with_data(source_, first, state_);
      segment_.needs_data = true;
      for (const TensorType& type : outputs) first_outputs_.push_back(type.shape);
    }
    const bool follows_shapes = could_fold(node, inputs);
    std::vector<SharedBytes> folded;
    if (follows_shapes && std::ranges::all_of(outputs, is_foldable)) {
      folded = with_context([&] { return describe(from.graph, node); },
                            [&] { return evaluate(node, inputs, outputs, folding_budget_); });
    }
    append(from, node, outputs, follows_shapes, std::move(folded));
    return true;
  }

  /// For an If whose condition follows from shapes. What a vain attempt has added is dead code.
  bool try_inline(Original& from, const Node& node) {
    const auto chooser = from.copies.find(node.inputs[0]);
    if (!folding_budget_ || chooser == from.copies.end()) return false;
    const Value& condition = graph_.value(chooser->second);
    if (!condition.constant || condition.type.shape.elements() != 1) return false;
    const bool holds = *condition.constant->data() != std::byte{0};
    notes_.assumed.push_back(chooser->second);

    Original branch{graphs_[node.op.as<ops::If>()->graph_for(holds)]};
    const Graph& body = branch.graph;
    for (std::size_t i = 0; i < body.inputs().size(); ++i) {
      if (body.users(body.inputs()[i]).empty() && !body.is_output(body.inputs()[i])) continue;
      branch.copies[body.inputs()[i]] = copy_of_input(from, node.inputs[i + 1]);
    }
    for (const NodeId id : body.node_ids()) {
      Node inner = body.node(id);
      inner.origin = node.origin;
      const bool has_effects = inner.op.is_stateful() && !inner.op.is<ops::If>();
      if (has_effects || !try_append(branch, inner)) return false;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      from.copies[node.outputs[i]] =
          alias_of(copy_of_input(branch, body.outputs()[i]), node.origin);
    }
    return true;
  }

  /// A value that can be an output, even if this one is an input or an output already.
  ValueId alias_of(ValueId id, std::uint32_t origin) {
    Graph steps;
    const ValueId given = steps.add_value({graph_.type(id)});
    const ValueId shape = steps.add_value({{DType::kInt64}});
    const ValueId alias = steps.add_value({graph_.type(id)});
    Original from{steps, {{given, id}}};
    try_append(from, {ops::ShapeOf{}, {given}, {shape}, origin});
    try_append(from, {ops::Reshape{}, {given, shape}, {alias}, origin});
    return from.copies.at(alias);
  }

  /// Shape arithmetic and the like. Weights are left to kernels, which read them faster.
  [[nodiscard]] bool could_fold(const Node& node, std::span<const KnownInput> inputs) const {
    const auto is_small = [](const KnownInput& in) {
      return in.type == nullptr || is_foldable(*in.type);
    };
    return folding_budget_ && can_evaluate(node, inputs) &&
           (node.op.reads_shapes_only() || std::ranges::all_of(inputs, is_small));
  }

  void append(Original& from, Node node, std::span<const TensorType> outputs, bool follows_shapes,
              std::vector<SharedBytes> folded) {
    for (ValueId& input : node.inputs) {
      if (input != kOmitted) input = copy_of_input(from, input);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Value& original = from.graph.value(node.outputs[i]);
      Value value{.type = outputs[i], .name = original.name, .follows_shapes = follows_shapes};
      if (!folded.empty()) value.constant = std::move(folded[i]);
      node.outputs[i] = from.copies[node.outputs[i]] = graph_.add_value(std::move(value));
      if (from.graph.declared_shapes_bind && original.type.shape.has_rank()) {
        declared_.emplace_back(node.outputs[i], original.type.shape);
      }
    }
    if (folding_budget_) notes_.nodes.push_back(node);
    if (folded.empty()) graph_.add_node(std::move(node));
  }

  ValueId copy_of_input(Original& from, ValueId id) {
    const auto [copy, is_new] = from.copies.try_emplace(id, graph_.value_count());
    if (!is_new) return copy->second;
    Value value = from.graph.value(id);
    if (!value.constant) {
      value.type = *state_.value(id).type;
      inputs_.push_back(copy->second);
      segment_.source_inputs.push_back(id);
    }
    return graph_.add_value(std::move(value));
  }

  void name_outputs(NodeId start) {
    std::vector<ValueId> outputs;
    const auto is_later = [&](NodeId user) { return user >= segment_.end; };
    for (NodeId id = start; id < segment_.end; ++id) {
      for (const ValueId value : source_.node(id).outputs) {
        const std::vector<NodeId>& users = source_.users(value);
        if (!source_.is_output(value) && std::ranges::none_of(users, is_later)) continue;
        segment_.source_outputs.push_back(value);
        outputs.push_back(main_.copies.at(value));
      }
    }
    graph_.set_outputs(std::move(outputs));
  }

  std::span<const Graph> graphs_;
  const Graph& source_;
  Original main_;
  const RunState& state_;
  const std::shared_ptr<MemoryBudget>& folding_budget_;
  Segment segment_;
  Graph graph_;
  ShapeNotes notes_;
  std::vector<std::pair<ValueId, Shape>> declared_;
  std::vector<Shape> first_outputs_;
  std::vector<ValueId> inputs_;
};

}  // namespace

Cutting cut_segment(std::span<const Graph> graphs, std::uint32_t graph, NodeId start,
                    const RunState& state, const std::shared_ptr<MemoryBudget>& folding_budget) {
  return SegmentCutter(graphs, graph, state, folding_budget).cut(start);
}

bool is_foldable(const TensorType& type) {
  // Tables of indexes, such as those that cut a signal into frames, may be larger.
  return type.bytes() <= (type.dtype == DType::kInt32 ? std::size_t{4} << 20U : 64U << 10U);
}

std::vector<TensorType> infer_with_data(const Graph& source, NodeId id, const RunState& state) {
  const Node& node = source.node(id);
  std::vector<KnownInput> inputs = known_inputs(source, node);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type != nullptr && !inputs[i].has_data) inputs[i] = state.value(node.inputs[i]);
  }
  return infer_outputs(source, node, inputs, state.resources);
}

}  // namespace neurun::core
