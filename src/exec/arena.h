#pragma once

#include <atomic>
#include <memory>

#include "base/buffer.h"

namespace neurun::core {

/// The host's memory for an execution's plans, which run one at a time. Between two of them it
/// holds nothing of value, so the budget may take it back.
class Arena final : public Reclaimable {
 public:
  /// The memory, for as long as one plan runs.
  class Lease {
   public:
    Lease(Arena& arena, std::size_t size);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { arena_.idle_.store(buffer_.release(), std::memory_order_release); }

    [[nodiscard]] std::byte* data() const { return buffer_->data(); }

   private:
    Arena& arena_;
    std::unique_ptr<Buffer> buffer_;
  };

  static std::shared_ptr<Arena> make(const std::shared_ptr<MemoryBudget>& budget);

  explicit Arena(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {}
  ~Arena() override { delete idle_.load(); }

  bool release_some() override;

 private:
  std::shared_ptr<MemoryBudget> budget_;
  /// Owned. Null while it is leased.
  std::atomic<Buffer*> idle_ = nullptr;
};

}  // namespace neurun::core
