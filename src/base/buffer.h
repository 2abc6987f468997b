#pragma once

#include <cstddef>
#include <memory>

#include "base/memory_budget.h"
#include "base/storage.h"

namespace neurun::core {

/// Uninitialised memory that starts on a cache line and counts against a budget, if it has one.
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
  /// Frees it if what it has beyond `size` bytes is much to its budget, which other buffers may
  /// need.
  void drop_if_oversized(std::size_t size);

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
