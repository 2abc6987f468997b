#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/compiled_model.h"
#include "exec/run_control.h"
#include "neurun/report.h"

namespace neurun::core {

class Plan;
class Resources;
class Runner;

/// A graph input for one run: dense elements of the declared type, aligned for that type.
struct Argument {
  Shape shape;
  const std::byte* data = nullptr;
};

/// What is known of a graph before it runs on inputs of certain shapes.
struct Preparation {
  /// Concrete, except for outputs whose shape depends on data: those are as declared.
  std::vector<Shape> output_shapes;
  /// Null if the graph starts with control flow, or with a shape that depends on data.
  std::shared_ptr<const Plan> plan;
  bool has_nodes = false;

  /// Of the steps up to the first node whose shape depends on data, or the first control flow.
  [[nodiscard]] const PlanReport& report() const;
};

/// The memory and state that runs need. One caller at a time. A run that fails leaves the
/// state as it was before, and so does one that was under way when this process was forked.
class Instance {
 public:
  explicit Instance(std::shared_ptr<const CompiledModel> model);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  /// Plans for these shapes, which packs the weights, and reserves the arena. Optional: run() does
  /// whatever is missing. Throws if the shapes do not fit the model.
  Preparation prepare(std::uint32_t graph, std::span<const Shape> input_shapes);

  /// Runs a graph. `destinations` is empty, or has an entry for each output, aligned for its type
  /// and overlapping nothing else. A result goes there if it fits, and otherwise stays in the
  /// execution's own memory. A run on shapes seen before allocates nothing, except in reference
  /// kernels and to infer a shape from data.
  void run(std::uint32_t graph, std::span<const Argument> inputs,
           std::span<const std::span<std::byte>> destinations = {}, const RunControl& control = {});

  /// Whether the last use of `graph` was a run that ended well.
  [[nodiscard]] bool has_outputs(std::uint32_t graph) const { return has_outputs_[graph]; }
  /// An output of the last run of `graph`, valid until that graph is prepared or run again.
  [[nodiscard]] TensorView output(std::uint32_t graph, std::size_t index) const;

  /// The state, between runs.
  [[nodiscard]] Resources& resources();

 private:
  class Turn;

  /// In a forked child, undoes what a thread of the parent was doing.
  void recover_from_fork();

  std::shared_ptr<const CompiledModel> model_;
  std::unique_ptr<Resources> resources_;
  std::unique_ptr<Runner> runner_;
  std::vector<bool> has_outputs_;
  /// The generation of the process in which a turn is under way, or zero.
  std::atomic<std::uint32_t> busy_in_ = 0;
};

}  // namespace neurun::core
