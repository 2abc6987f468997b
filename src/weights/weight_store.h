#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/mutex.h"
#include "weights/packed.h"

namespace neurun::core {

class WeightCache;

/// A model's constants in the forms that kernels read, for all its plans and backends. An entry is
/// known by the identities of its sources and by a recipe, which names everything else that it
/// depends on. It lives as long as a kernel holds it. Thread-safe.
class WeightStore {
 public:
  explicit WeightStore(std::shared_ptr<MemoryBudget> budget);
  /// With a cache, if there is one, for what comes from the model's files.
  WeightStore(std::shared_ptr<MemoryBudget> budget, std::unique_ptr<WeightCache> cache);
  WeightStore(const WeightStore&) = delete;
  WeightStore& operator=(const WeightStore&) = delete;
  ~WeightStore();

  /// `size` bytes on the host. `fill` writes every one, and is called only if neither a kernel nor
  /// the cache has them. It reads the sources through a ByteReader, so that they do not stay.
  std::shared_ptr<const Packed> pack(std::span<const SharedBytes> sources, std::string_view recipe,
                                     std::size_t size, FunctionRef<void(std::byte*)> fill);
  std::shared_ptr<const Packed> pack(const SharedBytes& source, std::string_view recipe,
                                     std::size_t size, FunctionRef<void(std::byte*)> fill) {
    return pack({&source, 1}, recipe, size, fill);
  }

  /// What `make` puts in a device's memory, unless a kernel holds it. The recipe names the device.
  std::shared_ptr<const Storage> upload(std::span<const SharedBytes> sources,
                                        std::string_view recipe,
                                        FunctionRef<std::shared_ptr<const Storage>()> make);

  /// For packing, and for a kernel's other tables, where a model decides how large they are.
  [[nodiscard]] Buffer allocate(std::size_t size) const { return {size, budget_}; }

  /// As the cache's, if there is one.
  void save_soon();
  void save_now();

  /// Of the entries that kernels hold on the host now.
  [[nodiscard]] std::size_t bytes() const;
  /// How many times a `fill` has been called.
  [[nodiscard]] std::size_t packings() const { return packings_; }

 private:
  struct Entry {
    std::weak_ptr<const Storage> storage;
    std::size_t host_bytes;
  };

  [[nodiscard]] std::shared_ptr<const Storage> find(Digest key) const;
  std::shared_ptr<const Storage> remember(Identity identity, std::span<const SharedBytes> sources,
                                          std::shared_ptr<const Storage> made,
                                          std::size_t host_bytes);

  std::shared_ptr<MemoryBudget> budget_;
  std::unique_ptr<WeightCache> cache_;
  /// Callers that want the same weights at once must not each pack them.
  LongMutex packing_;
  std::atomic<std::size_t> packings_ = 0;

  mutable Mutex mutex_;
  std::map<Digest, Entry> entries_;
  std::size_t next_sweep_ = 64;
};

}  // namespace neurun::core
