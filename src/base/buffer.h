#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "base/storage.h"

namespace neurun::core {

/// Counts the large allocations of one compiled model and its executions against a limit.
class MemoryBudget {
 public:
  /// A limit of zero means the machine's physical memory.
  explicit MemoryBudget(std::size_t limit = 0);

  /// Throws kOutOfMemory if `bytes` more would pass the limit.
  void take(std::size_t bytes);
  void give_back(std::size_t bytes) noexcept { used_ -= bytes; }
  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

/// Uninitialised memory that starts on a cache line and counts against a budget.
class Buffer {
 public:
  static constexpr std::size_t kAlignment = 64;

  Buffer() = default;
  Buffer(std::size_t size, std::shared_ptr<MemoryBudget> budget);

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return memory_ ? memory_.get_deleter().size : 0; }

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data());
  }

  /// Makes room for `size` bytes. The contents are lost if it has to grow.
  void reserve(std::size_t size, const std::shared_ptr<MemoryBudget>& budget);

 private:
  struct Release {
    void operator()(std::byte* memory) const noexcept;
    std::size_t size;
    std::shared_ptr<MemoryBudget> budget;
  };
  std::unique_ptr<std::byte, Release> memory_;
};

/// A buffer as a constant.
SharedBytes share(std::shared_ptr<const Buffer> buffer);

}  // namespace neurun::core
