// Measures plans and transfers, in seconds.
#pragma once

#include <memory>
#include <vector>

#include "base/buffer.h"
#include "plan/plan.h"
#include "plan/schedule.h"

namespace neurun::core {

/// Runs plans on zeros, in memory of its own. They must hold nothing that has a state, or whose
/// shape depends on data.
class Stopwatch {
 public:
  Stopwatch(ThreadPool& pool, std::shared_ptr<MemoryBudget> budget)
      : pool_(pool), budget_(std::move(budget)) {}

  [[nodiscard]] double time_run(const std::shared_ptr<const Plan>& plan) const;
  /// By step.
  [[nodiscard]] std::vector<double> time_steps(const std::shared_ptr<const Plan>& plan) const;

 private:
  class Rig;

  ThreadPool& pool_;
  std::shared_ptr<MemoryBudget> budget_;
};

/// Leaves Costs::nodes empty.
Costs time_transfers(const DeviceBackend& device);

}  // namespace neurun::core
