// Bytes that are read or computed a piece at a time, when somebody needs them.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/mutex.h"
#include "base/pages.h"
#include "base/storage.h"

namespace neurun::core {

class LazyStorage : public Storage {
 public:
  /// Pieces start and end on multiples of `granule`, or at the end. With a budget, those that stay
  /// and those in a reader count against it.
  LazyStorage(std::size_t size, std::size_t granule, Identity identity,
              std::shared_ptr<MemoryBudget> budget = nullptr);
  ~LazyStorage() override;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Identity* identity() const final { return &identity_; }
  /// As SharedBytes::steps().
  [[nodiscard]] virtual std::size_t steps() const { return 1; }

  /// Makes whatever is missing of a range, for good.
  [[nodiscard]] const std::byte* keep(std::size_t offset, std::size_t size) const;
  /// Null unless all of the range has been kept.
  [[nodiscard]] const std::byte* kept(std::size_t offset, std::size_t size) const;

 protected:
  /// Any number of threads may call it at once.
  virtual void make(std::size_t offset, std::span<std::byte> into) const = 0;
  /// Calls `visit` with each unbroken range that has been kept. It may not keep any more.
  void for_each_kept(
      const std::function<void(std::size_t offset, std::span<const std::byte>)>& visit) const;

 private:
  friend class ByteReader;

  [[nodiscard]] std::atomic_ref<bool> is_made(std::size_t chunk) const;
  void make_chunks(std::size_t first, std::size_t end) const;

  std::size_t size_;
  std::size_t granule_;
  /// What is kept at once: whole granules, and about a page of them at least.
  std::size_t chunk_size_;
  Identity identity_;
  std::shared_ptr<MemoryBudget> budget_;

  mutable LongMutex making_;
  /// Room for all the bytes, followed by a flag for each chunk. It is one of these two.
  mutable std::vector<std::byte> small_;
  mutable Pages pages_;
  mutable std::atomic<std::byte*> image_ = nullptr;
  mutable std::atomic<std::size_t> charged_ = 0;
};

struct Derivation {
  /// As in derived_identity().
  std::string name;
  std::vector<SharedBytes> sources;
  std::size_t size;
  /// As LazyStorage takes it. Zero if the bytes can only be made all at once.
  std::size_t granule = 0;
  std::shared_ptr<MemoryBudget> budget = nullptr;
};

using MakeBytes = std::function<void(std::size_t offset, std::span<std::byte> into)>;

/// Bytes that `make` will compute if anyone reads them.
SharedBytes derive_bytes(Derivation derivation, MakeBytes make);

/// Reads bytes without making them stay. It is quickest from front to back.
class ByteReader {
 public:
  explicit ByteReader(SharedBytes bytes) : bytes_(std::move(bytes)) {}

  /// A range that lies inside, aligned as data() would give it, and valid until the next call.
  [[nodiscard]] const std::byte* at(std::size_t offset, std::size_t size);
  [[nodiscard]] const std::byte* all() { return at(0, bytes_.size()); }
  void copy(std::size_t offset, std::span<std::byte> into);

  /// A row of a table, which is as long as `spare`. The first rows to be asked for stay. Once a
  /// small part of their file has, the others are read into `spare` each time.
  [[nodiscard]] static const std::byte* look_up(const SharedBytes& table, std::size_t offset,
                                                std::span<std::byte> spare);

 private:
  SharedBytes bytes_;
  Buffer window_;
  /// The range of the storage that the window holds.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace neurun::core
