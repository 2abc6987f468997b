#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace neurun::core {

/// Whatever keeps read-only bytes alive: a mapped file, a vector, a caller's memory object.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// A hint that `bytes` will not be read soon. They stay readable.
  virtual void evict(std::span<const std::byte> /*bytes*/) const {}
};

/// Read-only bytes and a share in their owner. Cheap to copy.
class SharedBytes {
 public:
  SharedBytes() = default;
  /// With a null owner, the caller keeps `bytes` alive.
  SharedBytes(std::span<const std::byte> bytes, std::shared_ptr<const Storage> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}
  explicit SharedBytes(std::vector<std::byte> bytes);

  template <class T>
  static SharedBytes copy_of(std::span<const T> elements) {
    const auto bytes = std::as_bytes(elements);
    return SharedBytes(std::vector<std::byte>(bytes.begin(), bytes.end()));
  }

  [[nodiscard]] std::span<const std::byte> span() const { return bytes_; }
  [[nodiscard]] const std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  /// Throws if the range is not inside these bytes.
  [[nodiscard]] SharedBytes slice(std::size_t offset, std::size_t size) const;

  /// These bytes if their address is a multiple of `alignment` (at most 16), else a copy.
  [[nodiscard]] SharedBytes aligned(std::size_t alignment) const;

  /// Gives the pages under `part` back to the system, if they can be read again from a file.
  void evict(std::span<const std::byte> part) const;
  void evict() const { evict(bytes_); }

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const Storage> owner_;
};

}  // namespace neurun::core
