#include "exec/executor.h"

#include <algorithm>
#include <utility>

#include "base/thread_pool.h"

namespace neurun::core {

void Executor::run(const PlanRun& run) {
  dispatcher_.run(run, [&] {
    switch (run.plan->executor()) {
      case ExecutorKind::kLinear:
        run_in_order(run);
        break;
      case ExecutorKind::kDataflow:
        scheduler_.run(*run.plan, run.pool, 1);
        break;
      case ExecutorKind::kParallel:
        run_in_parallel(run);
        break;
    }
  });
}

void Executor::run_in_parallel(const PlanRun& run) {
  // In a shorter run, handing steps to other cores costs more than it saves.
  constexpr std::chrono::microseconds kBrief{20};
  const auto start = RunControl::Clock::now();
  if (run.last_time && *run.last_time < kBrief) {
    run_in_order(run);
  } else {
    scheduler_.run(*run.plan, run.pool, run.pool.threads());
  }
  run.last_time = RunControl::Clock::now() - start;
}

void Executor::run_in_order(const PlanRun& run) {
  const Plan& plan = *run.plan;
  if (plan.batches().empty()) {
    dispatcher_.run_every_step();
    return;
  }
  for (TaskId id = 0; id < plan.tasks().size(); ++id) {
    const Task& task = plan.tasks()[id];
    for (const TaskId awaited : task.awaited) {
      while (dispatcher_.is_in_flight(awaited)) dispatcher_.land_towards(awaited);
    }
    if (task.is_on_host()) {
      dispatcher_.report(task.steps.first, dispatcher_.run_step(task.steps.first, 0));
    } else {
      dispatcher_.submit(id);
    }
  }
}

void ReadyScheduler::run(const Plan& plan, ThreadPool& pool, int lanes) {
  tasks_ = plan.tasks();
  blockers_.resize(tasks_.size());
  ready_steps_.clear();
  ready_steps_.reserve(tasks_.size());
  ready_batches_.clear();
  ready_batches_.reserve(plan.batches().size());
  for (TaskId id = 0; id < tasks_.size(); ++id) {
    blockers_[id] = tasks_[id].blockers;
    if (blockers_[id] == 0) make_ready(id);
  }

  for (feed_devices(); !ready_steps_.empty() || dispatcher_.has_flights(); feed_devices()) {
    const std::size_t width = std::min(ready_steps_.size(), static_cast<std::size_t>(lanes));
    if (width == 0) {
      unblock(tasks_[dispatcher_.land_oldest()].followers);
    } else if (width == 1) {
      const Task& task = tasks_[take_most_urgent()];
      dispatcher_.report(task.steps.first, dispatcher_.run_step(task.steps.first, 0));
      unblock(task.followers);
    } else {
      busy_lanes_ = static_cast<int>(width);
      pool.for_each(width, [&](std::size_t /*index*/, int thread) { work_in_lane(thread); });
      if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    }
  }
}

/// A lane never waits: it gives its thread back to the pool, where a worker helps with the loops of
/// the kernels that still run. The last lane leaves too, so that the next fork finds every thread.
void ReadyScheduler::work_in_lane(int lane) noexcept {
  std::unique_lock lock(mutex_);
  try {
    while (!error_ && !ready_steps_.empty() && busy_lanes_ > 1) {
      const Task& task = tasks_[take_most_urgent()];
      lock.unlock();
      const StepTiming timing = dispatcher_.run_step(task.steps.first, lane);
      lock.lock();
      if (error_) break;
      dispatcher_.report(task.steps.first, timing);
      unblock(task.followers);
      feed_devices();
    }
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    if (!error_) error_ = std::current_exception();
  }
  --busy_lanes_;
}

void ReadyScheduler::feed_devices() {
  while (true) {
    if (!ready_batches_.empty()) {
      const auto first = std::ranges::min_element(ready_batches_);
      const TaskId id = *first;
      ready_batches_.erase(first);
      dispatcher_.submit(id);
      unblock(tasks_[id].queued_behind);
    } else if (const std::optional<TaskId> landed = dispatcher_.land_any_done()) {
      unblock(tasks_[*landed].followers);
    } else {
      return;
    }
  }
}

void ReadyScheduler::unblock(const std::vector<TaskId>& tasks) {
  for (const TaskId id : tasks) {
    if (--blockers_[id] == 0) make_ready(id);
  }
}

void ReadyScheduler::make_ready(TaskId id) {
  if (!tasks_[id].is_on_host()) {
    ready_batches_.push_back(id);
    return;
  }
  ready_steps_.push_back(id);
  std::ranges::push_heap(ready_steps_, [&](TaskId a, TaskId b) { return is_less_urgent(a, b); });
}

TaskId ReadyScheduler::take_most_urgent() {
  std::ranges::pop_heap(ready_steps_, [&](TaskId a, TaskId b) { return is_less_urgent(a, b); });
  const TaskId id = ready_steps_.back();
  ready_steps_.pop_back();
  return id;
}

bool ReadyScheduler::is_less_urgent(TaskId a, TaskId b) const {
  return std::pair(tasks_[a].urgency, b) < std::pair(tasks_[b].urgency, a);
}

}  // namespace neurun::core
