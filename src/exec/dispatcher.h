#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/float_mode.h"
#include "exec/device_set.h"
#include "exec/run_control.h"
#include "plan/plan.h"

namespace neurun::core {

/// Everything that one run of a plan works on.
struct PlanRun {
  const std::shared_ptr<const Plan>& plan;
  /// Those that the plan's Locations count from.
  std::span<const Endpoint> bases;
  ThreadPool& pool;
  Resources& resources;
  const RunControl& control;
  /// What this segment took the last time, if the executor cared. The caller only keeps it.
  std::optional<RunControl::Clock::duration>& last_time;
};

/// Starts tasks and keeps track of the batches in flight. The executors only decide the order.
/// One thread at a time, except that run_step() may be called beside anything.
class Dispatcher {
 public:
  /// Allocates and records whatever a run of the plan needs on its devices.
  void prepare(const std::shared_ptr<const Plan>& plan) { devices_.record(plan, false); }

  /// Calls `body`, which starts the tasks. Nothing is in flight afterwards, even if it throws.
  void run(const PlanRun& run, FunctionRef<void()> body);

  /// For a plan without batches.
  void run_every_step();

  /// Runs a step on the host. Steps that run at once have different lanes. The result is for
  /// report(), and is set only if there is an observer.
  StepTiming run_step(StepId id, int lane);
  void report(StepId id, const StepTiming& timing) const {
    if (run_->control.observer == nullptr) return;
    const CallersFloatMode for_observer;
    run_->control.observer->step_ran(report_->steps[id], timing);
  }

  void submit(TaskId id);
  /// Whether a batch has been submitted and not yet waited for.
  [[nodiscard]] bool is_in_flight(TaskId id) const;
  [[nodiscard]] bool has_flights() const { return !flights_.empty(); }
  /// Waits for the oldest batch on this task's device, and returns its task. Errors thus surface
  /// in the order of the queue.
  TaskId land_towards(TaskId id);
  TaskId land_oldest() { return land(0); }
  /// Lands a batch that has already ended, if there is one.
  std::optional<TaskId> land_any_done();

 private:
  struct Flight {
    TaskId task;
    const DeviceBackend* device;
    Batch* batch;
    RunControl::Clock::time_point submitted;
  };

  void call_kernel(const Step& step);
  [[nodiscard]] Endpoint resolve(const Location& location) const;
  [[nodiscard]] std::size_t oldest_on(const DeviceBackend* device) const;
  TaskId land(std::size_t flight);
  void drain() noexcept;

  const PlanRun* run_ = nullptr;
  /// Of the plan, if the run has an observer.
  const PlanReport* report_ = nullptr;
  DeviceSet devices_;
  std::span<DeviceSet::Recorded> recorded_;
  /// Oldest first.
  std::vector<Flight> flights_;
  /// Of Plan::ports().
  std::vector<std::byte*> addresses_;
};

}  // namespace neurun::core
