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

Tuner::Tuner(const Driver& driver, Programs& programs, DiskCache cache, Tuning tuning)
    : driver_(driver), programs_(programs), cache_(std::move(cache)), tuning_(std::move(tuning)) {}

Recipe Tuner::choose(const Contest& contest) {
  // Any tiling of a smaller layer takes about as long as a launch.
  constexpr Index kLeastMacsToTime = 1 << 19;
  const Product& product = contest.product;
  const std::string key = product.key(contest.abilities);
  std::unique_lock lock(mutex_);
  if (const auto known = chosen_.find(key); known != chosen_.end()) {
    lock.unlock();
    return contest.make(known->second);
  }
  const std::vector<Tiling> tilings = promising_tilings(product, contest.abilities);
  if (tilings.empty()) {
    fail(ErrorCode::kUnsupported, "the device has too little local memory, or too few threads");
  }
  if (tuning_.choose) {
    std::vector<std::string> names(tilings.size());
    std::ranges::transform(tilings, names.begin(), &Tiling::name);
    return contest.make(chosen_[key] = tilings[tuning_.choose(names)]);
  }
  const std::string key_on_disk = driver_.identity() + "\n" + key;
  if (const auto winner = cache_.load(kTuningKind, key_on_disk)) {
    const auto found = std::ranges::find(tilings, *winner, &Tiling::name);
    if (found != tilings.end()) return contest.make(chosen_[key] = *found);
  }
  const Index macs = product.matrices * product.rows * product.columns * product.depth;
  auto fastest =
      tuning_.candidates > 1 && macs >= kLeastMacsToTime ? race(contest, tilings) : std::nullopt;
  // If all have failed, the cause may pass, so the cache is told nothing.
  if (!fastest) return contest.make(chosen_[key] = tilings.front());
  chosen_[key] = fastest->first;
  cache_.store(kTuningKind, key_on_disk, fastest->first.name());
  return std::move(fastest->second);
}

std::optional<std::pair<Tiling, Recipe>> Tuner::race(const Contest& contest,
                                                     std::span<const Tiling> tilings) const {
  std::deque<GpuKernel> rivals;
  std::vector<ProgramSlot*> slots;
  std::size_t scratch_bytes = 0;
  for (const Tiling& tiling : tilings.first(std::min(tuning_.candidates, tilings.size()))) {
    rivals.emplace_back(contest.make(tiling)).add_unbuilt_programs_to(slots);
    scratch_bytes = std::max(scratch_bytes, rivals.back().scratch_bytes());
  }
  programs_.build(std::move(slots), true);

  Command command{.kernel = nullptr};
  for (const std::size_t bytes : contest.port_bytes()) {
    command.offsets.push_back(command.scratch_offset);
    command.scratch_offset += round_up(bytes, DeviceBackend::kAlignment);
  }
  const auto arena = driver_.allocate(command.scratch_offset + scratch_bytes);
  const auto queue = make_queue(driver_);
  std::vector<Seconds> times;
  for (const GpuKernel& rival : rivals) {
    const bool can_run = std::ranges::all_of(rival.recipe().launches, [&](const Launch& launch) {
      const auto& program = launch.program->program;
      return program && (contest.abilities.fits_kernels_to_groups() ||
                         launch.grid.threads <= program->most_threads());
    });
    command.kernel = &rival;
    times.push_back(can_run ? time_chain(*queue, *arena, command) : Seconds::max());
  }
  const auto best = static_cast<std::size_t>(std::ranges::min_element(times) - times.begin());
  if (times[best] == Seconds::max()) return std::nullopt;
  return std::pair(tilings[best], rivals[best].recipe());
}

}  // namespace neurun::core::gpu
