#include "base/storage.h"

#include <cstdint>

#include "base/error.h"

namespace neurun::core {
namespace {

struct VectorStorage final : Storage {
  explicit VectorStorage(std::vector<std::byte> owned) : bytes(std::move(owned)) {}
  std::vector<std::byte> bytes;
};

}  // namespace

SharedBytes::SharedBytes(std::vector<std::byte> bytes) {
  auto owner = std::make_shared<const VectorStorage>(std::move(bytes));
  bytes_ = owner->bytes;
  owner_ = std::move(owner);
}

SharedBytes SharedBytes::slice(std::size_t offset, std::size_t size) const {
  require(offset <= bytes_.size() && size <= bytes_.size() - offset,
          "{} bytes at offset {} lie outside the {} bytes that exist", size, offset, bytes_.size());
  return {bytes_.subspan(offset, size), owner_};
}

SharedBytes SharedBytes::aligned(std::size_t alignment) const {
  if (reinterpret_cast<std::uintptr_t>(data()) % alignment == 0) return *this;
  SharedBytes copy = copy_of(bytes_);
  evict();
  return copy;
}

void SharedBytes::evict(std::span<const std::byte> part) const {
  if (owner_) owner_->evict(part);
}

}  // namespace neurun::core
