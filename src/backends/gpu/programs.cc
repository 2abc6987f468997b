#include "backends/gpu/programs.h"

#include <algorithm>
#include <bit>
#include <exception>

#include "base/cpu_info.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace neurun::core::gpu {

Programs::Programs(const Driver& driver, DiskCache cache, std::string_view kind)
    : driver_(driver), cache_(std::move(cache)), kind_(kind), identity_(driver.identity() + "\n") {}

std::shared_ptr<ProgramSlot> Programs::slot_for(std::string_view key,
                                                FunctionRef<std::string()> write_source) {
  const std::size_t hash = std::hash<std::string_view>()(key);
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (auto known = entry->second.lock(); known && known->key == key) return known;
  }
  if (std::has_single_bit(++made_)) {
    std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
  }
  auto slot = std::make_shared<ProgramSlot>();
  slot->key = key;
  slot->source = write_source();
  by_hash_.emplace(hash, slot);
  return slot;
}

void Programs::fill(ProgramSlot& slot, bool is_on_trial) {
  const std::scoped_lock lock(slot.mutex);
  if (slot.is_settled) return;
  const std::string key = identity_ + slot.source;
  bool is_on_disk = false;
  if (const auto binary = slot.is_built ? std::nullopt : cache_.load(kind_, key)) {
    try {
      slot.program = driver_.load(*binary);
      is_on_disk = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The driver changed without saying so, and the source still serves.
    }
  }
  try {
    if (!slot.is_built && !is_on_disk) slot.program = driver_.build(slot.source);
  } catch (const Error& error) {
    slot.failure = error.what();
  }
  slot.is_built = true;
  if (is_on_trial && !is_on_disk) return;
  if (slot.program && !is_on_disk && cache_.is_on()) {
    const std::string binary = slot.program->binary();
    if (!binary.empty()) cache_.store(kind_, key, binary);
  }
  slot.is_settled = true;
  if (!slot.program) return;
  constexpr std::size_t kMostKept = 2048;
  const std::scoped_lock listing(mutex_);
  if (kept_.size() == kMostKept) kept_.pop_front();
  kept_.push_back(slot.shared_from_this());
}

void Programs::build(std::vector<ProgramSlot*> slots, bool are_on_trial) {
  if (slots.empty()) return;
  // The longest sources start first, since they take longest.
  std::ranges::sort(slots, std::greater(),
                    [](ProgramSlot* slot) { return std::pair(slot->source.size(), slot); });
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
  const int threads =
      std::min({static_cast<int>(slots.size()), usable_cores(), ThreadPool::kMaxThreads});
  std::vector<std::exception_ptr> errors(threads);
  std::atomic<std::size_t> next = 0;
  ThreadPool pool(threads);
  const ThreadPool::Run run(pool);
  pool.for_each(errors.size(), [&](std::size_t worker, int /*thread*/) {
    try {
      for (std::size_t index = next++; index < slots.size(); index = next++) {
        fill(*slots[index], are_on_trial);
      }
    } catch (...) {
      errors[worker] = std::current_exception();
    }
  });
  std::erase(errors, nullptr);
  if (!errors.empty()) std::rethrow_exception(errors.front());
}

}  // namespace neurun::core::gpu
