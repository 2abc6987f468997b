#include "plan/shape_program.h"

#include <algorithm>
#include <cassert>

#include "base/error.h"
#include "graph/inference.h"

namespace neurun::core {
namespace {

/// Whether every rewrite sees the same in both.
bool are_alike(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](std::int64_t x, std::int64_t y) {
    return std::min<std::int64_t>(x, 2) == std::min<std::int64_t>(y, 2);
  });
}

}  // namespace

class ShapeProgram::Builder {
 public:
  Builder(ShapeProgram& program, Cutting& cutting)
      : program_(program),
        cutting_(cutting),
        old_(cutting.graph),
        note_of_(old_.value_count(), kNoNode),
        new_id_(old_.value_count(), kOmitted),
        is_listed_(old_.node_limit()) {
    for (std::uint32_t index = 0; index < cutting.notes.nodes.size(); ++index) {
      for (const ValueId id : cutting.notes.nodes[index].outputs) note_of_[id] = index;
    }
  }

  void build() && {
    std::vector<ValueId> inputs = renumbered(old_.inputs());
    for (NodeId id = 0; id < old_.node_limit(); ++id) list({id, false});
    std::vector<ValueId> outputs = renumbered(old_.outputs());
    program_.assumed_ = renumbered(cutting_.notes.assumed);
    for (const auto& [id, shape] : cutting_.declared) {
      program_.declared_.emplace_back(renumbered({id}).front(), shape);
    }
    for (NodeId id = 0; id < old_.node_limit(); ++id) graph_.add_node(renumbered(old_.node(id)));
    graph_.set_inputs(std::move(inputs));
    graph_.set_outputs(std::move(outputs));
    cutting_.graph = std::move(graph_);
  }

 private:
  [[nodiscard]] const Node& node_of(Instruction instruction) const {
    return instruction.is_aside ? cutting_.notes.nodes[instruction.index]
                                : old_.node(instruction.index);
  }

  void adopt(ValueId id) { new_id_[id] = graph_.add_value(std::move(old_.value(id))); }

  /// What has to be listed before the value exists. Nothing if it exists now.
  std::optional<Instruction> source_of(ValueId id) {
    if (id == kOmitted || new_id_[id] != kOmitted) return std::nullopt;
    if (old_.producer(id) != kNoNode) return Instruction{old_.producer(id), false};
    if (note_of_[id] != kNoNode && (!old_.value(id).constant || old_.value(id).follows_shapes)) {
      return Instruction{note_of_[id], true};
    }
    assert(old_.is_input(id) || old_.value(id).constant);
    adopt(id);
    return std::nullopt;
  }

  /// After all that it reads. Chains can be too long for recursion.
  void list(Instruction wanted) {
    if (!wanted.is_aside && is_listed_[wanted.index]) return;
    for (pending_.emplace_back(wanted, 0); !pending_.empty();) {
      const Instruction instruction = pending_.back().first;
      const Node& node = node_of(instruction);
      if (const std::size_t next = pending_.back().second++; next < node.inputs.size()) {
        if (const auto source = source_of(node.inputs[next])) pending_.emplace_back(*source, 0);
        continue;
      }
      pending_.pop_back();
      for (const ValueId id : node.outputs) adopt(id);
      if (instruction.is_aside) {
        program_.instructions_.push_back({static_cast<NodeId>(program_.asides_.size()), true});
        program_.asides_.push_back(renumbered(node));
      } else {
        program_.instructions_.push_back(instruction);
        is_listed_[instruction.index] = true;
      }
    }
  }

  std::vector<ValueId> renumbered(std::vector<ValueId> ids) {
    for (ValueId& id : ids) {
      if (const auto source = source_of(id)) list(*source);
      if (id != kOmitted) id = new_id_[id];
    }
    return ids;
  }

  Node renumbered(const Node& node) {
    return {node.op, renumbered(node.inputs), renumbered(node.outputs), node.origin};
  }

  ShapeProgram& program_;
  Cutting& cutting_;
  Graph& old_;
  Graph graph_;
  /// By the old graph's values, and by its nodes.
  std::vector<std::uint32_t> note_of_;
  std::vector<ValueId> new_id_;
  std::vector<bool> is_listed_;
  /// Each with the number of its inputs that have been seen to.
  std::vector<std::pair<Instruction, std::size_t>> pending_;
};

/// Redoes only the nodes that read something which has changed since the workspace's last shapes.
class ShapeProgram::Fitting {
 public:
  Fitting(Workspace& workspace, const Extents& extents, const std::shared_ptr<MemoryBudget>& budget)
      : work_(workspace),
        graph_(workspace.graph),
        extents_(extents),
        first_outputs_(std::span(extents).subspan(graph_.inputs().size())),
        budget_(budget),
        redoes_all_(!workspace.is_whole || !first_outputs_.empty()) {}

  bool set_inputs() {
    const std::vector<ValueId>& inputs = graph_.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!are_alike(graph_.type(inputs[i]).shape, extents_[i])) return false;
    }
    work_.is_whole = false;
    work_.is_changed.assign(graph_.value_count(), false);
    for (std::size_t i = 0; i < inputs.size(); ++i) set_shape(inputs[i], extents_[i]);
    return true;
  }

  bool redo(const Node& node) {
    const auto is_changed = [&](ValueId id) { return id != kOmitted && work_.is_changed[id]; };
    if (!redoes_all_ && std::ranges::none_of(node.inputs, is_changed)) return true;
    work_.inputs.clear();
    for (const ValueId id : node.inputs) {
      work_.inputs.push_back(id != kOmitted ? known_input(graph_.value(id)) : KnownInput{});
    }
    work_.outputs.clear();
    for (const ValueId id : node.outputs) work_.outputs.push_back(graph_.type(id));
    if (!infer(node)) return false;

    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Value& value = graph_.value(node.outputs[i]);
      const TensorType& type = work_.outputs[i];
      if (!are_alike(value.type.shape, type.shape) ||
          (value.follows_shapes && is_foldable(value.type) != is_foldable(type))) {
        return false;
      }
      set_shape(node.outputs[i], type.shape);
    }
    if (!node.outputs.empty() && graph_.value(node.outputs[0]).constant) compute(node);
    return true;
  }

 private:
  bool infer(const Node& node) {
    try {
      InferContext context(work_.inputs, work_.outputs, nullptr);
      node.op.infer(context);
    } catch (const NeedsData&) {
      // This is the segment's first node, or what the rewrites have made of it.
      if (first_outputs_.size() != work_.outputs.size()) return false;
      for (std::size_t i = 0; i < first_outputs_.size(); ++i) {
        work_.outputs[i].shape = first_outputs_[i];
      }
    }
    return true;
  }

  void set_shape(ValueId id, const Shape& shape) {
    Shape& held = graph_.value(id).type.shape;
    if (held == shape) return;
    held = shape;
    work_.is_changed[id] = true;
  }

  void compute(const Node& node) {
    std::vector<SharedBytes> results = evaluate(node, work_.inputs, work_.outputs, budget_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      SharedBytes& held = *graph_.value(node.outputs[i]).constant;
      if (std::ranges::equal(held.span(), results[i].span())) continue;
      held = std::move(results[i]);
      work_.is_changed[node.outputs[i]] = true;
    }
  }

  Workspace& work_;
  Graph& graph_;
  const Extents& extents_;
  std::span<const Shape> first_outputs_;
  const std::shared_ptr<MemoryBudget>& budget_;
  bool redoes_all_;
};

ShapeProgram::ShapeProgram(Cutting& cutting) { Builder(*this, cutting).build(); }

bool ShapeProgram::fit(Workspace& workspace, const Graph& sample, const Extents& extents,
                       const std::shared_ptr<MemoryBudget>& budget) const {
  const Graph& graph = workspace.graph;
  Fitting fitting(workspace, extents, budget);
  try {
    const auto redo = [&](const Instruction& instruction) {
      return fitting.redo(instruction.is_aside ? asides_[instruction.index]
                                               : graph.node(instruction.index));
    };
    if (!fitting.set_inputs() || !std::ranges::all_of(instructions_, redo)) return false;
  } catch (const Error& error) {
    // The source's own nodes will say what is wrong, if anything is.
    if (error.code() != ErrorCode::kInvalidModel) throw;
    return false;
  }
  workspace.is_whole = true;
  const auto stays = [&](ValueId id) {
    return graph.type(id).shape == sample.type(id).shape &&
           std::ranges::equal(graph.value(id).constant->span(), sample.value(id).constant->span());
  };
  const auto is_as_declared = [&](const auto& declared) {
    return declared.second.admits(graph.type(declared.first).shape);
  };
  return std::ranges::all_of(assumed_, stays) && std::ranges::all_of(declared_, is_as_declared);
}

}  // namespace neurun::core
