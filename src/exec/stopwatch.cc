#include "exec/stopwatch.h"

#include <algorithm>
#include <array>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "exec/executor.h"
#include "ops/resources.h"

namespace neurun::core {
namespace {

using Seconds = std::chrono::duration<double>;

/// Calls `run` once to warm up, then often enough to tell, and gives its lower quartile: noise only
/// ever adds time.
double usual_seconds(FunctionRef<void()> run) {
  constexpr std::size_t kFewestRuns = 3;
  constexpr std::size_t kMostRuns = 48;
  constexpr Seconds kEnough{0.03};
  run();
  std::vector<Seconds> times;
  Seconds spent{};
  while (times.size() < kFewestRuns || (times.size() < kMostRuns && spent < kEnough)) {
    const auto start = RunControl::Clock::now();
    run();
    spent += times.emplace_back(RunControl::Clock::now() - start);
  }
  std::ranges::sort(times);
  return times[times.size() / 4].count();
}

struct ShortestTimes final : StepObserver {
  explicit ShortestTimes(std::size_t steps) : seconds(steps, Costs::kNever) {}
  void step_ran(const StepReport& step, const StepTiming& timing) override {
    seconds[step.index] =
        std::clamp(Seconds(timing.end - timing.start).count(), 0.0, seconds[step.index]);
  }
  std::vector<double> seconds;
};

/// Of an upload and a download, with the wait.
double round_trip(const DeviceBackend& device, const TensorType& type) {
  std::unique_ptr<const DeviceKernel> upload;
  std::unique_ptr<const DeviceKernel> download;
  for (bool is_lowered = false; !is_lowered;) {
    auto up = device.lower_transfer({TransferKind::kUpload, type});
    auto down = device.lower_transfer({TransferKind::kDownload, type});
    is_lowered = device.finish_lowering(std::array{up.get(), down.get()});
    upload = std::move(up);
    download = std::move(down);
  }
  const std::size_t scratch = round_up(device.bytes(type, kRowMajor), DeviceBackend::kAlignment);
  const auto arena =
      device.allocate(scratch + std::max(upload->scratch_bytes(), download->scratch_bytes()));
  const std::array commands{Command{upload.get(), {Command::kNowhere, 0}, scratch},
                            Command{download.get(), {0, Command::kNowhere}, scratch, {0}}};
  std::vector<std::byte> from(type.bytes());
  std::vector<std::byte> to(type.bytes());
  const std::array endpoints{Endpoint{from.data()}, Endpoint{to.data()}};
  const auto queue = device.make_queue();
  const auto batch = queue->record(commands, *arena, false);
  return usual_seconds([&] {
    try {
      batch->submit(endpoints);
    } catch (...) {
      batch->wait();
      throw;
    }
    batch->wait();
  });
}

}  // namespace

/// A plan with all that it needs to run.
class Stopwatch::Rig {
 public:
  Rig(const Stopwatch& owner, const std::shared_ptr<const Plan>& plan)
      : pool_(owner.pool_), plan_(plan) {
    const auto add_base = [&](std::size_t bytes) {
      bases_.push_back({buffers_.emplace_back(bytes, owner.budget_).data()});
      std::fill_n(bases_.back().data, bytes, std::byte{0});
    };
    add_base(plan->arena_bytes());
    for (std::size_t i = 0; i < plan->segment().source_inputs.size(); ++i) {
      add_base(TensorType{plan->outline().input_dtype(i), plan->extents()[i]}.bytes());
    }
    for (const PlannedOutput& output : plan->outputs()) add_base(output.type.bytes());
  }

  void run(const RunControl& control) {
    const ThreadPool::Run under_way(pool_);
    executor_.run({plan_, bases_, pool_, resources_, control, last_time_});
  }

 private:
  ThreadPool& pool_;
  const std::shared_ptr<const Plan>& plan_;
  std::vector<Buffer> buffers_;
  std::vector<Endpoint> bases_;
  Resources resources_;
  std::optional<RunControl::Clock::duration> last_time_;
  Executor executor_;
};

double Stopwatch::time_run(const std::shared_ptr<const Plan>& plan) const {
  Rig rig(*this, plan);
  return usual_seconds([&] { rig.run({}); });
}

std::vector<double> Stopwatch::time_steps(const std::shared_ptr<const Plan>& plan) const {
  Rig rig(*this, plan);
  ShortestTimes times(plan->steps().size());
  for (int round = 0; round < 3; ++round) rig.run({.observer = &times});
  return times.seconds;
}

Costs time_transfers(const DeviceBackend& device) {
  const TensorType large{DType::kFloat32, {1 << 16}};
  const double least = round_trip(device, large.with_shape({16}));
  const double extra = std::max(round_trip(device, large) - least, 0.0);
  return {.each_transfer = least / 2, .each_byte = extra / 2 / static_cast<double>(large.bytes())};
}

}  // namespace neurun::core
