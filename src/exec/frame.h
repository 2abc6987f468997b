#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "exec/instance.h"
#include "plan/plan.h"

namespace neurun::core {

/// A value that lives outside the arena: an input or an output of a graph, or of one of its plans.
struct Slot {
  TensorType type;
  const std::byte* data = nullptr;
  /// Where the caller would like the value to be written.
  std::span<std::byte> destination{};
  Buffer own{};
  /// What `data` points into if it is a plan's constant, since the plan may be dropped.
  SharedBytes held{};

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
  /// Where the caller would like the results of a branch.
  std::vector<std::span<std::byte>> wanted;
  /// A loop's body reads one set and writes the other.
  std::array<std::vector<Buffer>, 2> results;

  /// What a Loop has gathered of one of its body's results.
  struct Stack {
    Shape item;
    Buffer bytes;
  };
  std::vector<Stack> stacks;
  /// A Loop's arguments past the carried ones, of which the first is `turn`.
  std::vector<Argument> fixed;
  std::int64_t turn = 0;
};

/// What an execution keeps of a node that starts a segment, or is control flow.
struct Stop {
  /// The one that last ran from here, unless the cache has dropped it.
  std::weak_ptr<const Plan> plan;
  /// As PlanRun::last_time.
  std::optional<RunControl::Clock::duration> last_time;
  CallState call;
};

/// One graph's values in one execution. Graphs never recurse, so one frame for each is enough.
class Frame {
 public:
  explicit Frame(const Graph& graph)
      : graph_(graph), slots_(graph.value_count()), stops_(graph.node_limit()) {}

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// A new slot has the value's declared type, and its data if it is a constant.
  Slot& slot(ValueId id) { return slots_[id] ? *slots_[id] : add_slot(id); }
  const Slot& output(std::size_t index) { return slot(graph_.outputs().at(index)); }

  /// Throws kInvalidArgument unless the shapes are concrete, within limits and as many as needed.
  void bind_inputs(std::span<const Argument> inputs);
  void set_destinations(std::span<const std::span<std::byte>> destinations);

  Stop& stop_at(NodeId id) {
    if (!stops_[id]) stops_[id] = std::make_unique<Stop>();
    return *stops_[id];
  }

 private:
  Slot& add_slot(ValueId id);

  const Graph& graph_;
  /// By value and by node. Most stay null.
  std::vector<std::unique_ptr<Slot>> slots_;
  std::vector<std::unique_ptr<Stop>> stops_;
};

}  // namespace neurun::core
