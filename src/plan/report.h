#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace neurun::core {

struct StepReport {
  std::string backend;
  std::string kernel;
  /// Node::origin and Op::name() of each node that the step runs.
  std::vector<std::uint32_t> origins;
  std::vector<std::string> operations;
  /// The type of the first output, if there is one.
  std::string output;
  /// Why the step is not on a preferred backend; empty if it is.
  std::string refusals;
};

/// What a plan does, for people and tests.
struct PlanReport {
  std::vector<StepReport> steps;
  std::size_t arena_bytes = 0;
  /// The largest sum of the arena's tensors that are live at one step: no arena can be smaller.
  std::size_t peak_live_bytes = 0;
  /// Bytes that a run copies for concatenations.
  std::size_t concat_copy_bytes = 0;
};

}  // namespace neurun::core
