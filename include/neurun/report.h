#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "neurun/export.h"

namespace neurun {

/// One kernel's part of a run.
struct StepReport {
  std::string backend;
  std::string kernel;
  /// The index in the model, and the kind, of each operation that the step runs.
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

/// Is told of each step of a run, for profiles.
class NEURUN_API StepObserver {
 public:
  StepObserver() = default;
  StepObserver(const StepObserver&) = delete;
  StepObserver& operator=(const StepObserver&) = delete;
  virtual ~StepObserver() = default;
  virtual void step_ran(const StepReport& step, std::chrono::nanoseconds took) = 0;
};

}  // namespace neurun
