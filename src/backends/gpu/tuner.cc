#include "backends/gpu/tuner.h"

#include <algorithm>
#include <chrono>
#include <deque>

#include "backends/gpu/queue.h"
#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::string_view kTuningKind = "tuning";

void run_once(Batch& batch) {
  try {
    batch.submit({});
  } catch (const Error&) {
    batch.wait();
    throw;
  }
  batch.wait();
}

/// Of a chain of copies of the command, as the layers of a network follow each other. Infinite if
/// the device cannot run it.
Seconds time_chain(Queue& queue, const DeviceMemory& arena, Command command) {
  constexpr std::uint32_t kLinks = 16;
  constexpr int kRuns = 5;
  // A slow layer is told from its rivals at once.
  constexpr Seconds kEnough{0.02};
  std::vector<Command> chain;
  for (std::uint32_t link = 0; link < kLinks; ++link) {
    chain.push_back(command);
    command.after = {link};
  }
  Seconds best = Seconds::max();
  try {
    const std::unique_ptr<Batch> batch = queue.record(chain, arena, false);
    for (int run = 0; run < kRuns && (run < 2 || best < kEnough); ++run) {
      const auto start = std::chrono::steady_clock::now();
      run_once(*batch);
      best = std::min<Seconds>(best, std::chrono::steady_clock::now() - start);
    }
  } catch (const Error&) {
    return Seconds::max();
  }
  return best;
}

}  // namespace

Tuner::Tuner(const Driver& driver, const Programs& programs, DiskCache cache, Tuning tuning)
    : driver_(driver), programs_(programs), cache_(std::move(cache)), tuning_(std::move(tuning)) {}

Recipe Tuner::choose(const Contest& contest) {
  if (tuning_.choose) return contest.make(tuning_.choose(contest.names));
  if (tuning_.candidates == 1 || !contest.is_worth_timing) return contest.make(0);

  const std::scoped_lock lock(mutex_);
  const std::string key = driver_.identity() + "\n" + contest.key;
  std::string& winner = winners_[contest.key];
  if (winner.empty()) winner = cache_.load(kTuningKind, key).value_or("");
  if (const auto known = std::ranges::find(contest.names, winner); known != contest.names.end()) {
    return contest.make(static_cast<std::size_t>(known - contest.names.begin()));
  }
  auto fastest = race(contest);
  // The cause may pass, so nothing is remembered.
  if (!fastest) return contest.make(0);
  winner = contest.names[fastest->first];
  cache_.store(kTuningKind, key, winner);
  return std::move(fastest->second);
}

std::optional<std::pair<std::size_t, Recipe>> Tuner::race(const Contest& contest) const {
  std::deque<GpuKernel> rivals;
  std::vector<ProgramSlot*> slots;
  std::size_t scratch_bytes = 0;
  for (std::size_t i = 0; i < std::min(tuning_.candidates, contest.names.size()); ++i) {
    rivals.emplace_back(contest.make(i)).add_programs_to(slots);
    scratch_bytes = std::max(scratch_bytes, rivals.back().scratch_bytes());
  }
  programs_.try_build(slots);

  Command command{.kernel = nullptr};
  for (const std::size_t bytes : contest.port_bytes) {
    command.offsets.push_back(command.scratch_offset);
    command.scratch_offset += round_up(bytes, DeviceBackend::kAlignment);
  }
  const auto arena = driver_.allocate(command.scratch_offset + scratch_bytes);
  const auto queue = make_queue(driver_);
  std::vector<Seconds> times;
  for (const GpuKernel& rival : rivals) {
    const bool can_run = std::ranges::all_of(rival.recipe().launches, [&](const Launch& launch) {
      const auto& program = launch.program->program;
      return program && (driver_.abilities().fits_kernels_to_groups() ||
                         launch.grid.threads <= program->most_threads());
    });
    command.kernel = &rival;
    times.push_back(can_run ? time_chain(*queue, *arena, command) : Seconds::max());
  }
  const auto best = static_cast<std::size_t>(std::ranges::min_element(times) - times.begin());
  if (times[best] == Seconds::max()) return std::nullopt;
  return std::pair(best, rivals[best].recipe());
}

}  // namespace neurun::core::gpu
