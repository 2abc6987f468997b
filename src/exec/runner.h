#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exec/arena.h"
#include "exec/executor.h"
#include "exec/frame.h"
#include "exec/instance.h"
#include "ops/resources.h"

namespace neurun::core {

namespace ops {
struct Loop;
struct While;
}  // namespace ops

/// Takes a graph from node to node: a plan for each segment, and control flow in between.
class Runner {
 public:
  /// `resources` outlives it.
  Runner(std::shared_ptr<const CompiledModel> model, Resources& resources);

  /// Throws kInvalidArgument if there is no such graph.
  Frame& frame(std::uint32_t graph);

  /// The first plan for the frame's inputs, with its arena; null if that takes a run to tell.
  std::shared_ptr<const Plan> prepare(std::uint32_t graph);

  /// Afterwards the frame's outputs are valid, and those that fit are in their destinations too.
  Frame& run(std::uint32_t graph, std::span<const Argument> inputs,
             std::span<const std::span<std::byte>> destinations, const RunControl& control);

 private:
  std::shared_ptr<const Plan> plan_from(std::uint32_t graph, NodeId start, bool has_data);
  void run_plan(Frame& frame, NodeId start, const std::shared_ptr<const Plan>& plan,
                const RunControl& control);
  void execute(const std::shared_ptr<const Plan>& plan, Stop& stop, RunControl control);
  void run_control_flow(Frame& frame, NodeId id, const RunControl& control);
  void zero_state_tensors(std::uint32_t graph);
  void run_loop(const ops::While& loop, CallState& state, const RunControl& control);
  void run_loop(const ops::Loop& loop, CallState& state, const RunControl& control);
  void call(std::uint32_t graph, CallState& state, std::vector<Buffer>& results,
            const RunControl& control);

  std::shared_ptr<const CompiledModel> model_;
  std::vector<std::unique_ptr<Frame>> frames_;
  Resources& resources_;
  /// The keys of the variable tensors of each branch and loop body that has run.
  std::map<std::uint32_t, std::vector<std::int32_t>> state_keys_;
  std::shared_ptr<Arena> arena_ = Arena::make(model_->budget());
  std::vector<Endpoint> bases_;
  Executor executor_;
};

}  // namespace neurun::core
