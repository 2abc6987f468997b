#include "backends/gpu/programs.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <vector>

#include "base/cpu_info.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace neurun::core::gpu {
namespace {

/// Returns the first error, if there was any.
std::exception_ptr visit_in_parallel(std::span<ProgramSlot* const> listed,
                                     FunctionRef<void(ProgramSlot&)> visit) {
  std::vector<ProgramSlot*> slots(listed.begin(), listed.end());
  std::ranges::sort(slots);
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
  std::vector<std::exception_ptr> errors(slots.size());
  ThreadPool pool(std::clamp(static_cast<int>(slots.size()), 1,
                             std::min(usable_cores(), ThreadPool::kMaxThreads)));
  const ThreadPool::Run run(pool);
  pool.for_each(slots.size(), [&](std::size_t index, int /*thread*/) {
    try {
      visit(*slots[index]);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  });
  std::erase(errors, nullptr);
  return errors.empty() ? nullptr : errors.front();
}

}  // namespace

Programs::Programs(const Driver& driver, DiskCache cache, std::string_view kind)
    : driver_(driver), cache_(std::move(cache)), kind_(kind), identity_(driver.identity() + "\n") {}

std::shared_ptr<ProgramSlot> Programs::slot_for(std::string source) {
  const std::size_t hash = std::hash<std::string>()(source);
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (auto known = entry->second.lock(); known && known->source == source) return known;
  }
  if (std::has_single_bit(++made_)) {
    std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
  }
  auto slot = std::make_shared<ProgramSlot>();
  slot->source = std::move(source);
  by_hash_.emplace(hash, slot);
  return slot;
}

void Programs::fill(ProgramSlot& slot, bool stores) const {
  const std::scoped_lock lock(slot.mutex);
  const std::string key = identity_ + slot.source;
  if (const auto binary = slot.program ? std::nullopt : cache_.load(kind_, key)) {
    try {
      slot.program = driver_.load(*binary);
      slot.is_on_disk = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The driver changed without saying so, and the source still serves.
    }
  }
  if (!slot.program) slot.program = driver_.build(slot.source);
  if (!stores || slot.is_on_disk || !cache_.is_on()) return;
  if (const std::string binary = slot.program->binary(); !binary.empty()) {
    cache_.store(kind_, key, binary);
  }
  slot.is_on_disk = true;
}

void Programs::build(std::span<ProgramSlot* const> slots) const {
  if (const auto error = visit_in_parallel(slots, [&](ProgramSlot& slot) { fill(slot, true); })) {
    std::rethrow_exception(error);
  }
}

void Programs::try_build(std::span<ProgramSlot* const> slots) const {
  visit_in_parallel(slots, [&](ProgramSlot& slot) { fill(slot, false); });
}

}  // namespace neurun::core::gpu
