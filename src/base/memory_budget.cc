#include "base/memory_budget.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/pages.h"

namespace neurun::core {
namespace {

/// Asking the system takes as long as packing a small model, so it is done in steps of this size.
constexpr std::size_t kBetweenLooks = std::size_t{16} << 20U;

}  // namespace

MemoryBudget::MemoryBudget(std::size_t limit, std::string system_root)
    : limit_(limit != 0 ? limit : static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size()),
      next_look_(limit != 0 ? SIZE_MAX : kBetweenLooks),
      system_root_(std::move(system_root)) {}

MemoryBudget::~MemoryBudget() = default;

void MemoryBudget::take(std::size_t bytes) {
  while (!try_take(bytes)) {
    if (bytes <= limit_ && reclaim()) continue;
    if (bytes <= limit_ - std::min<std::size_t>(used_, limit_)) {
      fail(ErrorCode::kOutOfMemory,
           "out of memory: {} more bytes are needed, and the container has {} left", bytes,
           room_in_container());
    }
    fail(ErrorCode::kOutOfMemory,
         "out of memory: {} more bytes are needed, and {} of the limit of {} are in use", bytes,
         used_.load(), limit_.load());
  }
}

bool MemoryBudget::try_take(std::size_t bytes) {
  std::size_t used = used_;
  const std::size_t look = next_look_;
  if (look != SIZE_MAX && (bytes >= kBetweenLooks || used + bytes > look)) {
    if (bytes > room_in_container()) return false;
    if (next_look_ != SIZE_MAX) next_look_ = used + bytes + kBetweenLooks;
  }
  do {
    const std::size_t limit = limit_;
    if (bytes > limit - std::min(used, limit)) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return true;
}

std::size_t MemoryBudget::room_in_container() {
  const std::scoped_lock lock(mutex_);
  const bool is_first = !cgroups_;
  if (is_first) cgroups_ = std::make_unique<const Cgroups>(system_root_);
  const std::size_t free = cgroups_->free_memory();
  if (free == SIZE_MAX) {
    next_look_ = SIZE_MAX;
    return free;
  }
  // The system counts memory only once it is written, so the total needs a bound too.
  if (is_first) limit_ = std::min<std::size_t>(limit_, cgroups_->memory_limit() / 10 * 9);
  return free - std::min(free, kBetweenLooks);
}

void MemoryBudget::add(std::weak_ptr<Reclaimable> holder) {
  const std::scoped_lock lock(mutex_);
  if (holders_.size() == holders_.capacity()) {
    std::erase_if(holders_, [](const auto& each) { return each.expired(); });
  }
  holders_.push_back(std::move(holder));
}

bool MemoryBudget::reclaim() {
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<Reclaimable>> holders = holders_;
  lock.unlock();
  return std::any_of(holders.rbegin(), holders.rend(), [](const auto& each) {
    const std::shared_ptr<Reclaimable> holder = each.lock();
    return holder && holder->release_some();
  });
}

}  // namespace neurun::core
