#include <algorithm>
#include <map>
#include <random>

#include "commands.h"
#include "session.h"
#include "text.h"

namespace neurun::cli {
namespace {

/// Bounds the memory of the samples, for models that take microseconds.
constexpr std::size_t kMostTimedRuns = 1'000'000;
constexpr std::size_t kMostStepSamples = 4096;

/// The same noise every time. Plain integers stay zero, since they are often indexes.
void fill_with_noise(Execution& execution) {
  std::minstd_rand random;
  for (std::size_t i = 0; i < execution.signature().inputs.size(); ++i) {
    const MutableTensorRef input = execution.input(i);
    if (input.dtype == DType::kInt8 || input.dtype == DType::kUInt8 || input.scale != 0) {
      std::ranges::generate(input.bytes, [&] { return static_cast<std::byte>(random()); });
    } else if (input.dtype == DType::kFloat32) {
      std::uniform_real_distribution<float> between(-1, 1);
      std::ranges::generate(input.as<float>(), [&] { return between(random); });
    }
  }
}

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

std::vector<double> time_runs(Session& session, const BenchArguments& arguments,
                              StepObserver* observer = nullptr) {
  const std::size_t most =
      arguments.runs ? static_cast<std::size_t>(*arguments.runs) : kMostTimedRuns;
  const auto end = Clock::now() + std::chrono::duration<double>(arguments.seconds);
  std::vector<double> milliseconds;
  do {
    milliseconds.push_back(session.run(observer).count());
  } while (milliseconds.size() < most && (arguments.runs || Clock::now() < end));
  return milliseconds;
}

/// Such as "3:Conv2D+4:Binary".
std::string operations_of(const StepReport& step) {
  if (step.origins.empty()) return step.operations.front();
  std::string text;
  for (std::size_t i = 0; i < step.operations.size(); ++i) {
    text += fmt::format("{}{}:{}", i == 0 ? "" : "+", step.origins[i], step.operations[i]);
  }
  return text;
}

/// The times of each step, in the order of their first runs.
class Profile final : public StepObserver {
 public:
  void step_ran(const StepReport& step, const StepTiming& timing) override {
    const std::chrono::nanoseconds took = timing.end - timing.start;
    const auto [place, is_new] = rows_by_step_.try_emplace(&step, rows_.size());
    // A plan can leave the cache, and another take its address.
    if (is_new || !rows_[place->second].is_of(step)) {
      place->second = rows_.size();
      rows_.push_back({.step = step});
    }
    Row& row = rows_[place->second];
    ++row.calls;
    if (row.samples.size() < kMostStepSamples) row.samples.push_back(Milliseconds(took).count());
  }

  /// A step's time is its median, times how often a run calls it.
  void print(std::size_t runs) const {
    std::vector<double> times;
    double total = 0;
    for (const Row& row : rows_) {
      total += times.emplace_back(median(row.samples) * static_cast<double>(row.calls) /
                                  static_cast<double>(runs));
    }
    fmt::print("\nstep        ms      %  backend    {:<32} {:<24} operations\n", "kernel",
               "output");
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const StepReport& step = rows_[i].step;
      const std::string_view output = step.output;
      fmt::print("{:4} {:9.4f} {:6.1f}  {:<10} {:<32} {:<24} {}{}\n", i, times[i],
                 total > 0 ? 100 * times[i] / total : 0, step.backend, step.kernel,
                 output.substr(0, output.find('{')), operations_of(step),
                 step.refusals.empty() ? "" : " (" + step.refusals + ")");
    }
    fmt::print(" all {:9.4f}\n", total);
  }

 private:
  struct Row {
    StepReport step;
    std::size_t calls = 0;
    std::vector<double> samples{};

    [[nodiscard]] bool is_of(const StepReport& other) const {
      return step.origins == other.origins && step.output == other.output;
    }
  };

  std::map<const StepReport*, std::size_t> rows_by_step_;
  std::vector<Row> rows_;
};

}  // namespace

void execute(const BenchArguments& arguments) {
  Session session(arguments.model, /*files_are_optional=*/true);
  if (arguments.model.inputs.empty()) fill_with_noise(session.execution());
  const Milliseconds first = session.run();
  const std::vector<double> times = time_runs(session, arguments);
  fmt::print("Median {:.4f} ms, fastest {:.4f} ms, of {} runs on {}.\n", median(times),
             std::ranges::min(times), times.size(), session.threads());
  fmt::print("Loading took {:.1f} ms, and the first run {:.3f} ms.\n", session.setup_time().count(),
             first.count());
  if (!arguments.profile) return;

  Profile profile;
  profile.print(time_runs(session, arguments, &profile).size());
  const PlanReport& report = session.execution().report();
  fmt::print("\narena: {} bytes\npeak of live tensors: {} bytes\nconcat copies: {} bytes\n",
             report.arena_bytes, report.peak_live_bytes, report.concat_copy_bytes);
}

}  // namespace neurun::cli
