#include "cli/reports/profile.h"

#include <algorithm>
#include <cmath>

#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr std::size_t kMostStepSamples = 4096;
constexpr std::size_t kMostTracedRuns = 10;
constexpr std::size_t kMostSpans = 200'000;

}  // namespace

Profile Profile::of(const PlanReport& plan) {
  Profile profile;
  for (const StepReport& step : plan.steps) profile.steps.push_back({step});
  return profile;
}

std::string Profile::track_of(const Span& span) const {
  const StepReport& step = steps[span.step].report;
  return span.thread == StepTiming::kOnDevice ? fmt::format("{}: {}", step.backend, step.device)
                                              : fmt::format("thread {}", span.thread);
}

std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> Profile::steps_by_operation() const {
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> places;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const StepReport& step = steps[i].report;
    for (const std::uint32_t origin : step.origins) {
      // An operation can have steps that only move its data, around the one that does its work.
      const auto [place, is_new] = places.try_emplace({step.graph, origin}, i);
      if (step.macs >= steps[place->second].report.macs) place->second = i;
    }
  }
  return places;
}

Profiler::Key Profiler::key_of(const StepReport& step) {
  const auto [plan, is_new] = plans_.try_emplace(&step - step.index, plan_count_);
  const auto known = calls_.find({plan->second, step.index});
  // A plan can leave the cache, and another take its address.
  if (is_new || (known != calls_.end() && (known->second.report.origins != step.origins ||
                                           known->second.report.output != step.output))) {
    plan->second = plan_count_++;
  }
  return {plan->second, step.index};
}

void Profiler::step_ran(const StepReport& step, const StepTiming& timing) {
  const Key key = key_of(step);
  Calls& calls = calls_[key];
  if (calls.count++ == 0) calls.report = step;
  if (calls.milliseconds.size() < kMostStepSamples) {
    calls.milliseconds.push_back(Milliseconds(timing.end - timing.start).count());
  }
  if (runs_ < kMostTracedRuns && events_.size() < kMostSpans)
    events_.push_back({key, runs_, timing});
}

Profile Profiler::profile() const {
  Profile profile;
  std::map<Key, std::size_t> places;
  for (const auto& [key, calls] : calls_) {
    places[key] = profile.steps.size();
    const double count =
        static_cast<double>(calls.count) / std::fmax(static_cast<double>(runs_), 1);
    profile.steps.push_back(
        {calls.report, key.first, count, percentile(calls.milliseconds, 0.5) * count});
    std::vector<std::uint32_t>& dependencies = profile.steps.back().report.dependencies;
    dependencies.clear();
    for (const std::uint32_t index : calls.report.dependencies) {
      const auto place = places.find({key.first, index});
      if (place != places.end()) dependencies.push_back(static_cast<std::uint32_t>(place->second));
    }
  }
  Clock::time_point first = Clock::time_point::max();
  for (const Event& event : events_) first = std::min(first, event.timing.start);
  for (const auto& [key, run, timing] : events_) {
    profile.spans.push_back(
        {places[key], run, timing.thread, timing.start - first, timing.end - timing.start});
  }
  return profile;
}

double percentile(std::vector<double> samples, double share) {
  const auto rank =
      static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(samples.size())));
  const auto place = samples.begin() + std::max<std::ptrdiff_t>(rank - 1, 0);
  std::ranges::nth_element(samples, place);
  return *place;
}

std::string operations_of(const StepReport& step) {
  if (step.origins.empty()) return step.operations.front();
  std::string text = step.graph == 0 ? "" : fmt::format("graph {} ", step.graph);
  for (std::size_t i = 0; i < step.operations.size(); ++i) {
    text += fmt::format("{}{}:{}", i == 0 ? "" : "+", step.origins[i], step.operations[i]);
  }
  return text;
}

std::string output_of(const StepReport& step) {
  return step.output.substr(0, step.output.find('{'));
}

std::string_view backend_colour(std::string_view backend) {
  if (backend == "cpu") return "#9ecbf0";
  if (backend == "reference") return "#f7c08a";
  return backend == "opencl" ? "#a8dba0" : "#cfb5ea";
}

Json step_json(const ProfiledStep& step, std::size_t place) {
  const StepReport& report = step.report;
  return {{"step", place},
          {"plan", step.plan},
          {"graph", report.graph},
          {"nodes", report.origins},
          {"operations", report.operations},
          {"backend", report.backend},
          {"device", report.device},
          {"kernel", report.kernel},
          {"output", output_of(report)},
          {"reason", report.reason},
          {"refusals", report.refusals},
          {"after", report.dependencies},
          {"calls", step.calls},
          {"macs", report.macs},
          {"bytes", report.bytes}};
}

Json memory_json(const PlanReport& plan) {
  return {{"arena_bytes", plan.arena_bytes},
          {"peak_live_bytes", plan.peak_live_bytes},
          {"device_arena_bytes", plan.device_arena_bytes},
          {"packed_weight_bytes", plan.weight_bytes},
          {"concat_copy_bytes", plan.concat_copy_bytes}};
}

std::string arena_text(const PlanReport& plan) {
  std::string text =
      fmt::format("{}, for at most {} of live tensors", format_bytes(plan.arena_bytes),
                  format_bytes(plan.peak_live_bytes));
  if (plan.device_arena_bytes > 0) text += "; on devices " + format_bytes(plan.device_arena_bytes);
  if (plan.concat_copy_bytes > 0)
    text += "; concatenations copy " + format_bytes(plan.concat_copy_bytes);
  return plan.is_partial ? text + " (up to the first control flow or shape from data)" : text;
}

}  // namespace neurun::cli
