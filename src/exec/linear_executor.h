#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "exec/run_control.h"
#include "plan/plan.h"

namespace neurun::core {

/// Runs a plan's steps one after another on the calling thread. Kernels use the pool themselves.
class LinearExecutor {
 public:
  /// `bases` are those that the plan's Locations count from.
  void run(const Plan& plan, std::span<std::byte* const> bases, ThreadPool& pool,
           Resources& resources, const RunControl& control);

 private:
  std::vector<std::byte*> addresses_;
};

}  // namespace neurun::core
