#pragma once

#include <cstddef>
#include <span>
#include <utility>

namespace neurun::core {

std::size_t page_size();

/// Memory straight from the system, to which it also goes straight back.
class Pages {
 public:
  Pages() = default;
  /// Zeros that take no memory until they are written. Throws kOutOfMemory.
  static Pages sparse(std::size_t size);
  /// Zeros that are about to be overwritten. Throws kOutOfMemory.
  static Pages dense(std::size_t size);
  /// A file's first bytes, for reading. Empty if they cannot be mapped.
  static Pages of_file(int descriptor, std::size_t size);

  Pages(Pages&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  /// Trades these pages for those of a file that has the same bytes at `offset`, the start of a
  /// page. Other threads may be reading them.
  void share_with_file(int descriptor, std::size_t offset) const;

 private:
  explicit Pages(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

/// Huge pages save most page faults at start-up and most TLB misses afterwards.
inline constexpr std::size_t kHugePage = std::size_t{2} << 20U;

/// Maps the pages under these bytes in one go, which costs less than a fault for each.
void touch_pages(std::span<const std::byte> bytes);

}  // namespace neurun::core
