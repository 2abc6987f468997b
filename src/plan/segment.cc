#include "plan/segment.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/inference.h"

namespace neurun::core {
namespace {

class SegmentCutter {
 public:
  SegmentCutter(const Graph& source, const RunState& state,
                const std::shared_ptr<MemoryBudget>& folding_budget)
      : source_(source), state_(state), folding_budget_(folding_budget) {}

  Cutting cut(NodeId start) && {
    NodeId id = start;
    while (id < source_.node_limit() && try_append(id, id == start)) ++id;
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
  [[nodiscard]] std::vector<KnownInput> inputs_of(const Node& node) const {
    std::vector<KnownInput> inputs = known_inputs(source_, node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].type == nullptr || inputs[i].has_data) continue;
      if (const auto copy = copies_.find(node.inputs[i]); copy != copies_.end()) {
        inputs[i] = known_input(graph_.value(copy->second));
      } else {
        inputs[i].type = state_.value(node.inputs[i]).type;
      }
    }
    return inputs;
  }

  bool try_append(NodeId id, bool is_first) {
    const Node& node = source_.node(id);
    const std::vector<KnownInput> inputs = inputs_of(node);
    std::vector<TensorType> outputs;
    try {
      outputs = infer_outputs(source_, node, inputs);
    } catch (const NeedsData&) {
      if (!is_first) return false;
      outputs = infer_with_data(source_, id, state_);
      segment_.needs_data = true;
      for (const TensorType& type : outputs) first_outputs_.push_back(type.shape);
    }
    const bool follows_shapes = could_fold(node, inputs);
    std::vector<SharedBytes> folded;
    if (follows_shapes && std::ranges::all_of(outputs, is_foldable)) {
      folded = with_context([&] { return describe(source_, node); },
                            [&] { return evaluate(node, inputs, outputs, folding_budget_); });
    }
    append(node, outputs, follows_shapes, std::move(folded));
    return true;
  }

  /// Shape arithmetic and the like. Weights are left to kernels, which read them faster.
  [[nodiscard]] bool could_fold(const Node& node, std::span<const KnownInput> inputs) const {
    const auto is_small = [](const KnownInput& in) {
      return in.type == nullptr || is_foldable(*in.type);
    };
    return folding_budget_ && can_evaluate(node, inputs) &&
           (node.op.reads_shapes_only() || std::ranges::all_of(inputs, is_small));
  }

  void append(Node node, std::span<const TensorType> outputs, bool follows_shapes,
              std::vector<SharedBytes> folded) {
    for (ValueId& input : node.inputs) {
      if (input != kOmitted) input = copy_of_input(input);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Value& original = source_.value(node.outputs[i]);
      Value value{.type = outputs[i], .name = original.name, .follows_shapes = follows_shapes};
      if (!folded.empty()) value.constant = std::move(folded[i]);
      node.outputs[i] = copies_[node.outputs[i]] = graph_.add_value(std::move(value));
      if (source_.declared_shapes_bind && original.type.shape.has_rank()) {
        declared_.emplace_back(node.outputs[i], original.type.shape);
      }
    }
    if (folding_budget_) notes_.nodes.push_back(node);
    if (folded.empty()) graph_.add_node(std::move(node));
  }

  ValueId copy_of_input(ValueId id) {
    const auto [copy, is_new] = copies_.try_emplace(id, graph_.value_count());
    if (!is_new) return copy->second;
    Value value = source_.value(id);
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
        outputs.push_back(copies_.at(value));
      }
    }
    graph_.set_outputs(std::move(outputs));
  }

  const Graph& source_;
  const RunState& state_;
  const std::shared_ptr<MemoryBudget>& folding_budget_;
  Segment segment_;
  Graph graph_;
  ShapeNotes notes_;
  std::vector<std::pair<ValueId, Shape>> declared_;
  std::vector<Shape> first_outputs_;
  std::unordered_map<ValueId, ValueId> copies_;
  std::vector<ValueId> inputs_;
};

}  // namespace

Cutting cut_segment(const Graph& source, NodeId start, const RunState& state,
                    const std::shared_ptr<MemoryBudget>& folding_budget) {
  return SegmentCutter(source, state, folding_budget).cut(start);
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
