// Read-only bytes, which may not have been read or computed yet.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/digest.h"

namespace neurun::core {

class File;
class LazyStorage;

/// Names bytes without reading them: which file they come from, where, and how they were derived.
struct Identity {
  /// Where the name means the same bytes. What is derived has the narrowest scope of its sources.
  enum class Scope : std::uint8_t {
    kAnywhere,
    kModel,    ///< Wherever the model's files have the same contents.
    kProcess,  ///< Here, and for as long as the bytes live.
  };

  Digest digest{};
  Scope scope = Scope::kProcess;
};

/// Whatever keeps read-only bytes alive: a file, a vector, a caller's memory object.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Of all its bytes. Without one, they are known by their address.
  [[nodiscard]] virtual const Identity* identity() const { return nullptr; }
  /// The file that the bytes are a part of, or were unpacked from. It lives as long as this.
  [[nodiscard]] virtual const File* file() const { return nullptr; }
};

/// Read-only bytes and a share in their owner. Cheap to copy. Those of a LazyStorage are made when
/// they are first asked for, which can throw, and then stay; a ByteReader lets them pass instead.
class SharedBytes {
 public:
  /// What importers and passes add to a file's constants is no longer: axes, shapes, single
  /// numbers. Such bytes are known by their contents.
  static constexpr std::size_t kLongestParameter = 256;

  SharedBytes() = default;
  /// With a null owner, the caller keeps `bytes` alive.
  SharedBytes(std::span<const std::byte> bytes, std::shared_ptr<const Storage> owner)
      : data_(bytes.data()), size_(bytes.size()), owner_(std::move(owner)) {}
  explicit SharedBytes(std::vector<std::byte> bytes);
  explicit SharedBytes(std::shared_ptr<const LazyStorage> lazy);

  template <class T>
  static SharedBytes copy_of(std::span<const T> elements) {
    const auto bytes = std::as_bytes(elements);
    return SharedBytes(std::vector<std::byte>(bytes.begin(), bytes.end()));
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const std::byte* data() const { return data(0, size_); }
  [[nodiscard]] std::span<const std::byte> span() const { return {data(), size_}; }
  /// The address of a range that lies inside. Only that range has to be made.
  [[nodiscard]] const std::byte* data(std::size_t offset, std::size_t size) const {
    return lazy_ == nullptr ? data_ + offset : keep(offset, size);
  }

  /// So many bytes from either end, or all if there are fewer.
  [[nodiscard]] std::span<const std::byte> first(std::size_t count) const {
    count = std::min(count, size_);
    return {data(0, count), count};
  }
  [[nodiscard]] std::span<const std::byte> last(std::size_t count) const {
    count = std::min(count, size_);
    return {data(size_ - count, count), count};
  }

  /// Throws if the range is not inside these bytes.
  [[nodiscard]] SharedBytes slice(std::size_t offset, std::size_t size) const;
  [[nodiscard]] bool is_aligned(std::size_t alignment) const;
  /// These bytes if their address is a multiple of `alignment` (at most 16), else a copy.
  [[nodiscard]] SharedBytes aligned(std::size_t alignment) const;

  [[nodiscard]] Identity identity() const;
  /// Null for bytes that no file holds.
  [[nodiscard]] const File* file() const { return owner_ ? owner_->file() : nullptr; }
  /// How many steps it takes to make them: none if they are in memory.
  [[nodiscard]] std::size_t steps() const;

 private:
  friend class ByteReader;

  [[nodiscard]] const std::byte* keep(std::size_t offset, std::size_t size) const;

  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  /// From the start of the owner's bytes.
  std::size_t offset_ = 0;
  std::shared_ptr<const Storage> owner_;
  /// The owner, if it is lazy. There is no `data_` then.
  const LazyStorage* lazy_ = nullptr;
};

/// Of what is made from `sources`. `recipe` names everything else that it depends on.
Identity derived_identity(std::string_view recipe, std::span<const SharedBytes> sources);

}  // namespace neurun::core
