#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"

namespace neurun::core {

class Cgroups;

/// Holds memory only to save time, and so can give it up.
class Reclaimable {
 public:
  Reclaimable() = default;
  Reclaimable(const Reclaimable&) = delete;
  Reclaimable& operator=(const Reclaimable&) = delete;
  virtual ~Reclaimable() = default;

  /// Drops something, or returns false if nothing is left. Any thread may call it at any time.
  virtual bool release_some() = 0;
};

/// Counts the large allocations of one compiled model and its executions against a limit.
class MemoryBudget {
 public:
  /// A limit of zero means the machine's physical memory, or what the process's control groups
  /// leave it. `system_root` is as Cgroups takes it.
  explicit MemoryBudget(std::size_t limit = 0, std::string system_root = "");
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  /// Throws kOutOfMemory if `bytes` more would pass the limit, even after reclaiming.
  void take(std::size_t bytes);
  void give_back(std::size_t bytes) noexcept { used_ -= bytes; }
  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }
  /// Whether so many more bytes would still leave most of the limit.
  [[nodiscard]] bool can_spare(std::size_t bytes) const { return used_ + bytes < limit_ / 2; }

  /// Those that were added last are asked first.
  void add(std::weak_ptr<Reclaimable> holder);

 private:
  [[nodiscard]] bool try_take(std::size_t bytes);
  /// How much of its container's memory the process can still take.
  [[nodiscard]] std::size_t room_in_container();
  bool reclaim();

  std::atomic<std::size_t> limit_;
  std::atomic<std::size_t> used_ = 0;
  /// When this much is in use, it is time to look at the container again.
  std::atomic<std::size_t> next_look_;
  std::string system_root_;

  Mutex mutex_;
  std::unique_ptr<const Cgroups> cgroups_;
  std::vector<std::weak_ptr<Reclaimable>> holders_;
};

}  // namespace neurun::core
