#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/ordering.h"

namespace neurun::core {

using TaskId = std::uint32_t;

/// What an executor schedules: a step on the host, or a batch for a device.
struct Task {
  static constexpr std::uint32_t kOnHost = UINT32_MAX;

  StepRange steps;
  /// Batches are numbered in order.
  std::uint32_t batch = kOnHost;
  /// The batches' tasks that must have ended, and not just been submitted, before it starts.
  std::vector<TaskId> awaited{};
  /// The tasks that can follow once it is submitted, and those that can once it has ended.
  std::vector<TaskId> queued_behind{};
  std::vector<TaskId> followers{};
  /// How many tasks list it so.
  std::uint32_t blockers = 0;
  /// Of the tasks that are ready, the most urgent starts first.
  std::uint64_t urgency = 0;

  [[nodiscard]] bool is_on_host() const { return batch == kOnHost; }
};

/// One for each range.
std::vector<Task> make_tasks(const Draft& draft, std::span<const StepRange> ranges);

}  // namespace neurun::core
