#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "exec/dispatcher.h"

namespace neurun::core {

/// Starts a plan's tasks as they become ready. With one lane that is the dataflow executor, and
/// with more the parallel one.
class ReadyScheduler {
 public:
  explicit ReadyScheduler(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  void run(const Plan& plan, ThreadPool& pool, int lanes);

 private:
  void work_in_lane(int lane) noexcept;
  void feed_devices();
  void unblock(const std::vector<TaskId>& tasks);
  void make_ready(TaskId id);
  TaskId take_most_urgent();
  [[nodiscard]] bool is_less_urgent(TaskId a, TaskId b) const;

  Dispatcher& dispatcher_;
  std::span<const Task> tasks_;
  /// While lanes work, it guards the dispatcher and all that follows.
  std::mutex mutex_;
  std::vector<std::uint32_t> blockers_;
  /// A heap.
  std::vector<TaskId> ready_steps_;
  std::vector<TaskId> ready_batches_;
  int busy_lanes_ = 0;
  std::exception_ptr error_;
};

/// Runs plans, each in the way that it was made for. A run of a plan seen before allocates nothing.
class Executor {
 public:
  void prepare(const std::shared_ptr<const Plan>& plan) { dispatcher_.prepare(plan); }
  void run(const PlanRun& run);

 private:
  void run_in_order(const PlanRun& run);
  void run_in_parallel(const PlanRun& run);

  Dispatcher dispatcher_;
  ReadyScheduler scheduler_{dispatcher_};
};

}  // namespace neurun::core
