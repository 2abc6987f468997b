#pragma once

#include <memory>
#include <span>

#include "base/buffer.h"
#include "base/pages.h"

namespace neurun::core {

/// Weights in the form that a kernel on the host reads. They start on a cache line, and count
/// against the budget whether they were packed here or are mapped from the disk cache.
class Packed final : public Storage {
 public:
  /// Room to pack into.
  Packed(Digest key, std::size_t size, std::shared_ptr<MemoryBudget> budget);
  Packed(Digest key, SharedBytes cached, std::shared_ptr<MemoryBudget> budget);
  ~Packed() override { budget_->give_back(bytes_.size()); }

  [[nodiscard]] Digest key() const { return key_; }
  [[nodiscard]] const std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  template <class T>
  [[nodiscard]] const T* as() const {
    return reinterpret_cast<const T*>(data());
  }

  /// For whoever made it.
  [[nodiscard]] std::byte* room() { return pages_.size() != 0 ? pages_.data() : small_.data(); }
  /// Empty unless it was packed here, and is large.
  [[nodiscard]] const Pages& pages() const { return pages_; }

 private:
  Digest key_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<MemoryBudget> budget_;
  /// One of these holds the bytes.
  Buffer small_;
  Pages pages_;
  SharedBytes cached_;
};

}  // namespace neurun::core
