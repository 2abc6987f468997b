// The steps that runs went through, and when.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cli/json.h"
#include "cli/session.h"
#include "neurun/report.h"

namespace neurun::cli {

struct ProfiledStep {
  /// Its dependencies are places in Profile::steps.
  StepReport report;
  /// Control flow and shapes that depend on data give a run several plans.
  std::size_t plan = 0;
  /// These two are for one run. The time is the median of a call, times the calls.
  double calls = 1;
  double ms = 0;
  /// In GMAC/s, of its device and precision.
  std::optional<double> peak{};

  [[nodiscard]] double macs() const { return static_cast<double>(report.macs) * calls; }
  [[nodiscard]] double gmacs_per_second() const { return ms > 0 ? macs() / ms / 1e6 : 0; }
  [[nodiscard]] double gigabytes_per_second() const {
    return ms > 0 ? static_cast<double>(report.bytes) * calls / ms / 1e6 : 0;
  }
  [[nodiscard]] std::optional<double> share_of_peak() const {
    return peak ? std::optional(gmacs_per_second() / *peak) : std::nullopt;
  }
};

/// One call of a step.
struct Span {
  std::size_t step;
  std::size_t run;
  int thread;
  /// From the first span's start.
  Milliseconds start;
  Milliseconds duration;
};

struct Profile {
  /// Plan by plan, in running order.
  std::vector<ProfiledStep> steps{};
  /// Of the first few runs.
  std::vector<Span> spans{};

  /// What a plan would do, without times.
  static Profile of(const PlanReport& plan);

  /// Such as "thread 0", or a device's name.
  [[nodiscard]] std::string track_of(const Span& span) const;
  /// For each (graph, operation) that has steps, the place of its main one.
  [[nodiscard]] std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> steps_by_operation()
      const;
};

class Profiler final : public StepObserver {
 public:
  void step_ran(const StepReport& step, const StepTiming& timing) override;
  void run_ended() { ++runs_; }
  [[nodiscard]] Profile profile() const;

 private:
  /// A plan's number, and a step's index in it.
  using Key = std::pair<std::size_t, std::uint32_t>;
  struct Calls {
    StepReport report;
    std::size_t count = 0;
    std::vector<double> milliseconds{};
  };
  struct Event {
    Key key;
    std::size_t run;
    StepTiming timing;
  };

  Key key_of(const StepReport& step);

  /// By the address of their first step.
  std::map<const StepReport*, std::size_t> plans_;
  std::size_t plan_count_ = 0;
  std::map<Key, Calls> calls_;
  std::vector<Event> events_;
  std::size_t runs_ = 0;
};

/// The value that this share of the samples does not exceed.
double percentile(std::vector<double> samples, double share);

/// Such as "3:Conv2D+4:Binary".
std::string operations_of(const StepReport& step);
/// The type of its output, without the quantization.
std::string output_of(const StepReport& step);
/// A light one, as "#rrggbb".
std::string_view backend_colour(std::string_view backend);

/// What a step is, without its times.
Json step_json(const ProfiledStep& step, std::size_t place);
Json memory_json(const PlanReport& plan);
/// Such as "1.20 MiB, for at most 1.15 MiB of live tensors".
std::string arena_text(const PlanReport& plan);

}  // namespace neurun::cli
