#include "base/storage.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/lazy_storage.h"

namespace neurun::core {
namespace {

struct VectorStorage final : Storage {
  explicit VectorStorage(std::vector<std::byte> owned) : bytes(std::move(owned)) {}
  std::vector<std::byte> bytes;
};

}  // namespace

SharedBytes::SharedBytes(std::vector<std::byte> bytes) : size_(bytes.size()) {
  auto owner = std::make_shared<const VectorStorage>(std::move(bytes));
  data_ = owner->bytes.data();
  owner_ = std::move(owner);
}

SharedBytes::SharedBytes(std::shared_ptr<const LazyStorage> lazy)
    : size_(lazy->size()), lazy_(lazy.get()) {
  owner_ = std::move(lazy);
}

const std::byte* SharedBytes::keep(std::size_t offset, std::size_t size) const {
  return lazy_->keep(offset_ + offset, size);
}

SharedBytes SharedBytes::slice(std::size_t offset, std::size_t size) const {
  require(offset <= size_ && size <= size_ - offset,
          "{} bytes at offset {} lie outside the {} bytes that exist", size, offset, size_);
  SharedBytes part = *this;
  if (lazy_ == nullptr) part.data_ += offset;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

bool SharedBytes::is_aligned(std::size_t alignment) const {
  return (lazy_ != nullptr ? offset_ : reinterpret_cast<std::uintptr_t>(data_)) % alignment == 0;
}

SharedBytes SharedBytes::aligned(std::size_t alignment) const {
  if (is_aligned(alignment)) return *this;
  const auto copy = [bytes = *this](std::size_t offset, std::span<std::byte> into) {
    ByteReader(bytes).copy(offset, into);
  };
  return derive_bytes({.name = "aligned", .sources = {*this}, .size = size_, .granule = 1}, copy);
}

Identity SharedBytes::identity() const {
  if (const Identity* whole = owner_ ? owner_->identity() : nullptr) {
    return {combine(whole->digest, offset_, size_), whole->scope};
  }
  if (size_ <= kLongestParameter) return {digest_of(span()), Identity::Scope::kAnywhere};
  return {combine(reinterpret_cast<std::uintptr_t>(data_), size_), Identity::Scope::kProcess};
}

std::size_t SharedBytes::steps() const { return lazy_ != nullptr ? lazy_->steps() : 0; }

Identity derived_identity(std::string_view recipe, std::span<const SharedBytes> sources) {
  Identity derived{digest_of(recipe), Identity::Scope::kAnywhere};
  for (const SharedBytes& source : sources) {
    const Identity own = source.identity();
    derived = {combine(derived.digest, own.digest), std::max(derived.scope, own.scope)};
  }
  return derived;
}

}  // namespace neurun::core
