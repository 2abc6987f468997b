#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/buffer.h"
#include "exec/execution.h"
#include "plan/plan.h"

namespace neurun::core {

/// A value that lives outside the arena: an input or an output of a graph, or of one of its plans.
struct Slot {
  TensorType type;
  const std::byte* data = nullptr;
  /// Where the caller would like the value to be written.
  std::span<std::byte> destination{};
  Buffer own{};

  [[nodiscard]] Argument argument() const { return {type.shape, data}; }
  void refer_to(const Argument& argument) {
    type.shape = argument.shape;
    data = argument.data;
  }
  /// Makes the value's memory the destination if it fits there, and otherwise its own.
  std::byte* make_room(const std::shared_ptr<MemoryBudget>& budget);
};

/// What a control-flow node keeps between runs, so that a warm run allocates nothing.
struct CallState {
  std::vector<Argument> arguments;
  std::vector<std::span<std::byte>> destinations;
  /// A loop's body reads one set and writes the other.
  std::array<std::vector<Buffer>, 2> results;
};

/// One graph's values in one execution. Graphs never recurse, so one frame for each is enough.
class Frame {
 public:
  explicit Frame(const Graph& graph) : graph_(graph) {}

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// A new slot has the value's declared type, and its data if it is a constant.
  Slot& slot(ValueId id);
  [[nodiscard]] const Slot& output(std::size_t index) const;

  /// Throws kInvalidArgument unless the shapes are concrete, within limits and as many as needed.
  void bind_inputs(std::span<const Argument> inputs);
  void set_destinations(std::span<const std::span<std::byte>> destinations);

  /// The plan that last ran from this node. Holding it keeps its constants alive.
  std::shared_ptr<const Plan>& plan_at(NodeId start) { return plans_[start]; }
  CallState& call_at(NodeId node) { return calls_[node]; }

 private:
  const Graph& graph_;
  std::unordered_map<ValueId, Slot> slots_;
  std::unordered_map<NodeId, std::shared_ptr<const Plan>> plans_;
  std::map<NodeId, CallState> calls_;
};

}  // namespace neurun::core
