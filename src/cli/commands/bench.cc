#include <algorithm>
#include <numeric>

#include "cli/commands/commands.h"
#include "cli/media/files.h"
#include "cli/progress.h"
#include "cli/reports/peak.h"
#include "cli/reports/process_memory.h"
#include "cli/reports/timeline.h"
#include "cli/reports/totals.h"

namespace neurun::cli {
namespace {

/// Bounds the memory of the samples, for models that take microseconds.
constexpr std::size_t kMostTimedRuns = 1'000'000;
constexpr int kShownSteps = 20;

std::vector<double> time_runs(Session& session, const BenchArguments& arguments,
                              Profiler* profiler = nullptr) {
  Progress progress(profiler == nullptr ? "Timing" : "Profiling");
  const Clock::time_point start = Clock::now();
  std::vector<double> milliseconds;
  for (double share = 0; share < 1;) {
    milliseconds.push_back(session.run(profiler).count());
    if (profiler != nullptr) profiler->run_ended();
    const Clock::time_point now = Clock::now();
    const auto runs = static_cast<double>(milliseconds.size());
    share = arguments.runs ? runs / *arguments.runs
                           : std::max(Milliseconds(now - start).count() / 1000 / arguments.seconds,
                                      runs / kMostTimedRuns);
    progress.show(share, milliseconds.size(), "run");
  }
  return milliseconds;
}

/// As they were timed.
std::vector<TensorInfo> timed_inputs(Execution& execution) {
  std::vector<TensorInfo> inputs = execution.signature().inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].shape.assign(execution.input_shape(i).begin(), execution.input_shape(i).end());
  }
  return inputs;
}

/// Inputs of one type stand together, since a decoder has dozens.
std::string inputs_text(const std::vector<TensorInfo>& inputs) {
  std::vector<std::vector<const TensorInfo*>> groups;
  for (const TensorInfo& input : inputs) {
    const auto alike = std::ranges::find_if(groups, [&](const auto& group) {
      return group[0]->dtype == input.dtype && group[0]->shape == input.shape;
    });
    (alike != groups.end() ? *alike : groups.emplace_back()).push_back(&input);
  }
  return joined(groups, "; ", [](const auto& group) {
    return fmt::format("{}{} {}", printable(group[0]->alias),
                       group.size() > 1 ? fmt::format(" and {} more", group.size() - 1) : "",
                       format_type(group[0]->dtype, group[0]->shape));
  });
}

struct Measurement {
  Milliseconds first_run;
  ProcessMemory memory;
  std::vector<TensorInfo> inputs;
  std::vector<double> times;

  [[nodiscard]] double at(double share) const { return percentile(times, share); }
  [[nodiscard]] double mean() const {
    return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  }
};

void print_measurement(const Measurement& measured, const Session& session,
                       const PlanReport& plan) {
  fmt::print("Median {:.4f} ms, fastest {:.4f} ms, of {} on {}.\n", measured.at(0.5),
             measured.at(0), counted(measured.times.size(), "run"),
             counted(session.threads(), "thread"));
  const Milliseconds load = session.load_time();
  const Milliseconds prepare = session.prepare_time();
  print_table(
      "<<",
      {{"Inputs", inputs_text(measured.inputs)},
       {"Latency",
        fmt::format("mean {:.4f} ms, 90% {:.4f}, 99% {:.4f}, slowest {:.4f}", measured.mean(),
                    measured.at(0.9), measured.at(0.99), measured.at(1))},
       {"Start-up", fmt::format("{:.2f} ms: loading {:.2f}, planning {:.2f}, first run {:.2f}",
                                (load + prepare + measured.first_run).count(), load.count(),
                                prepare.count(), measured.first_run.count())},
       {"Memory", measured.memory.text()},
       {"Peak", format_bytes(measured.memory.peak)},
       {"Arena", arena_text(plan)}});
}

Json measurement_json(const Measurement& measured, const Session& session, const PlanReport& plan) {
  Json memory = memory_json(plan);
  measured.memory.add_to(memory);
  return {{"model", session.arguments().path},
          {"threads", session.threads()},
          {"executor", plan.executor},
          {"inputs", json_list(measured.inputs,
                               [](const TensorInfo& input) -> Json {
                                 return {{"name", input.alias},
                                         {"dtype", to_string(input.dtype)},
                                         {"shape", input.shape}};
                               })},
          {"runs", measured.times.size()},
          {"latency_ms",
           {{"min", measured.at(0)},
            {"p50", measured.at(0.5)},
            {"p90", measured.at(0.9)},
            {"p99", measured.at(0.99)},
            {"max", measured.at(1)},
            {"mean", measured.mean()}}},
          {"start_up_ms",
           {{"load", session.load_time().count()},
            {"plan", session.prepare_time().count()},
            {"first_run", measured.first_run.count()}}},
          {"memory", memory}};
}

/// The places of the steps, slowest first.
std::vector<std::size_t> ranking(const Profile& profile) {
  std::vector<std::size_t> order(profile.steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return -profile.steps[i].ms; });
  return order;
}

void print_profile(const Profile& profile, const std::vector<Peak>& peaks, std::size_t most_steps) {
  Total all{"all"};
  for (const ProfiledStep& step : profile.steps) all.add(step);
  print_totals("operations", totals_by_operation(profile), all.ms);
  std::vector<Total> backends = totals_by_backend(profile);
  backends.push_back(all);
  print_totals("backend", backends, all.ms);

  Total rest;
  std::vector<Row> rows{{"step", "ms", "%", "GMAC/s", "of peak", "GB/s", "backend", "kernel",
                         "output", "operations"}};
  for (const std::size_t i : ranking(profile)) {
    const ProfiledStep& step = profile.steps[i];
    if (rows.size() > most_steps) {
      rest.add(step);
      continue;
    }
    const StepReport& report = step.report;
    const std::optional<double> share = step.share_of_peak();
    rows.push_back({std::to_string(i), fmt::format("{:.4f}", step.ms),
                    fmt::format("{:.1f}", all.ms > 0 ? 100 * step.ms / all.ms : 0),
                    report.macs == 0 ? "-" : fmt::format("{:.1f}", step.gmacs_per_second()),
                    share ? fmt::format("{:.0f}%", 100 * *share) : "-",
                    fmt::format("{:.1f}", step.gigabytes_per_second()), report.backend,
                    printable(report.kernel), output_of(report),
                    printable(operations_of(report) +
                              (report.refusals.empty() ? "" : " (" + report.refusals + ")"))});
  }
  fmt::print("\n");
  print_table(">>>>>><<<<", rows);
  if (rest.steps > 0)
    fmt::print("{} more take {:.4f} ms; --top shows them.\n", rest.steps, rest.ms);
  for (const auto& [backend, dtype, gmacs] : peaks) {
    fmt::print("The peak of {} in {} is {:.1f} GMAC/s, measured on large matrix products.\n",
               backend, to_string(dtype), gmacs);
  }
}

void add_profile(Json& json, const Profile& profile, const std::vector<Peak>& peaks) {
  json["totals"] = {{"operations", totals_json(totals_by_operation(profile))},
                    {"backends", totals_json(totals_by_backend(profile))}};
  json["peaks"] = json_list(peaks, [](const Peak& peak) -> Json {
    return {{"backend", peak.backend},
            {"dtype", to_string(peak.dtype)},
            {"gmacs_per_second", peak.gmacs_per_second}};
  });
  json["steps"] = json_list(ranking(profile), [&](std::size_t i) {
    const ProfiledStep& step = profile.steps[i];
    Json timed = step_json(step, i);
    timed["ms"] = step.ms;
    timed["gmacs_per_second"] = step.gmacs_per_second();
    timed["share_of_peak"] = or_null(step.share_of_peak());
    return timed;
  });
}

}  // namespace

ExitCode execute(const BenchArguments& arguments) {
  Session session(arguments.model, Purpose::kExamine);
  session.prepare();
  const Measurement measured{session.run(), ProcessMemory::measure(session.compiled()),
                             timed_inputs(session.execution()), time_runs(session, arguments)};
  const PlanReport plan = session.execution().report();
  Json json = measurement_json(measured, session, plan);
  if (!arguments.model.json) print_measurement(measured, session, plan);

  if (arguments.profile || !arguments.trace.empty() || !arguments.page.empty()) {
    Profiler profiler;
    time_runs(session, arguments, &profiler);
    Profile profile = profiler.profile();
    if (!arguments.trace.empty())
      write_file(arguments.trace, to_trace(profile, arguments.model.path));
    if (arguments.profile || !arguments.page.empty()) {
      const std::vector<Peak> peaks = measure_peaks(profile, session);
      add_profile(json, profile, peaks);
      if (!arguments.page.empty()) write_file(arguments.page, to_page(json, profile, plan));
      if (arguments.profile && !arguments.model.json) {
        print_profile(profile, peaks,
                      static_cast<std::size_t>(arguments.top.value_or(kShownSteps)));
      }
    }
  }
  if (arguments.model.json) print_json(json);
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
