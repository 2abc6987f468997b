#include "exec/dispatcher.h"

#include <algorithm>

#include "base/error.h"

namespace neurun::core {

void Dispatcher::run(const PlanRun& run, FunctionRef<void()> body) {
  run_ = &run;
  if (run.control.observer != nullptr) report_ = &run.plan->report();
  recorded_ = devices_.record(run.plan, run.control.observer != nullptr);
  flights_.reserve(recorded_.size());
  const std::vector<Location>& ports = run.plan->ports();
  addresses_.resize(std::max(addresses_.size(), ports.size()));
  std::ranges::transform(ports, addresses_.begin(),
                         [&](const Location& port) { return resolve(port).data; });
  try {
    const FlushedSubnormals flushed;
    body();
    while (has_flights()) land_oldest();
  } catch (...) {
    drain();
    throw;
  }
}

Endpoint Dispatcher::resolve(const Location& location) const {
  // No kernel writes to an input.
  if (location.base == Location::kFixed) return {const_cast<std::byte*>(location.fixed)};
  const Endpoint& base = run_->bases[location.base];
  return {base.data + location.offset, base.is_on_device, base.memory,
          base.offset + location.offset};
}

inline void Dispatcher::call_kernel(const Step& step) {
  run_->control.check();
  const RunContext context{std::span(addresses_).subspan(step.first_port, step.port_count),
                           run_->bases[Location::kArena].data + step.scratch_offset, run_->pool,
                           run_->resources};
  const auto culprit = [&] { return run_->plan->outline().describe(step.node); };
  with_context(culprit, [&] { static_cast<const Kernel&>(*step.kernel).run(context); });
}

void Dispatcher::run_every_step() {
  if (run_->control.observer == nullptr) {
    for (const Step& step : run_->plan->steps()) call_kernel(step);
    return;
  }
  for (StepId id = 0; id < run_->plan->steps().size(); ++id) report(id, run_step(id, 0));
}

StepTiming Dispatcher::run_step(StepId id, int lane) {
  const bool is_timed = run_->control.observer != nullptr;
  StepTiming timing{.start = {}, .end = {}, .thread = lane};
  if (is_timed) timing.start = RunControl::Clock::now();
  call_kernel(run_->plan->steps()[id]);
  if (is_timed) timing.end = RunControl::Clock::now();
  return timing;
}

void Dispatcher::submit(TaskId id) {
  const CallersFloatMode for_driver;
  run_->control.check();
  const std::uint32_t index = run_->plan->tasks()[id].batch;
  const BatchPlan& planned = run_->plan->batches()[index];
  DeviceSet::Recorded& recorded = recorded_[index];
  std::ranges::transform(planned.endpoints, recorded.endpoints.begin(),
                         [&](const Location& location) { return resolve(location); });
  flights_.push_back({id, planned.device, recorded.batch.get(), RunControl::Clock::now()});
  with_context([&] { return planned.device->name(); },
               [&] { recorded.batch->submit(recorded.endpoints); });
}

bool Dispatcher::is_in_flight(TaskId id) const {
  return std::ranges::find(flights_, id, &Flight::task) != flights_.end();
}

std::size_t Dispatcher::oldest_on(const DeviceBackend* device) const {
  return static_cast<std::size_t>(std::ranges::find(flights_, device, &Flight::device) -
                                  flights_.begin());
}

TaskId Dispatcher::land_towards(TaskId id) {
  return land(oldest_on(run_->plan->batches()[run_->plan->tasks()[id].batch].device));
}

std::optional<TaskId> Dispatcher::land_any_done() {
  for (std::size_t i = 0; i < flights_.size(); ++i) {
    if (oldest_on(flights_[i].device) == i && flights_[i].batch->is_done()) return land(i);
  }
  return std::nullopt;
}

TaskId Dispatcher::land(std::size_t flight) {
  const CallersFloatMode for_driver;
  const Flight landed = flights_[flight];
  flights_.erase(flights_.begin() + static_cast<std::ptrdiff_t>(flight));
  with_context([&] { return landed.device->name(); }, [&] { landed.batch->wait(); });
  if (run_->control.observer != nullptr) {
    // The device's clock is its own, so a batch is taken to have started as soon as it could.
    const std::vector<CommandTime> times = landed.batch->times();
    StepId id = run_->plan->tasks()[landed.task].steps.first;
    auto end = landed.submitted;
    for (const CommandTime& time : times) {
      end = std::max(end, landed.submitted + time.end);
      report(id++,
             {landed.submitted + time.start, landed.submitted + time.end, StepTiming::kOnDevice});
    }
    if (const std::size_t next = oldest_on(landed.device); next < flights_.size()) {
      flights_[next].submitted = std::max(flights_[next].submitted, end);
    }
  }
  run_->control.check();
  return landed.task;
}

void Dispatcher::drain() noexcept {
  for (const Flight& flight : flights_) {
    try {
      flight.batch->wait();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
      // The first error is the cause, and is already on its way to the caller.
    }
  }
  flights_.clear();
}

}  // namespace neurun::core
