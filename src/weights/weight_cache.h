#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "weights/disk_cache.h"
#include "weights/packed.h"
#include "weights/weight_file.h"

namespace neurun::core {

/// A hash of the code that makes packed weights. The build writes it.
const char* packer_version();

/// One model's packed weights in the disk cache. Thread-safe.
///
/// The entry is named by a sketch of the model's files, so that a first start finds out at once
/// that there is none. It is used only if the files' whole contents are those that it was made of.
class WeightCache {
 public:
  /// Below this many bytes of files, packing takes less time than checking a cache.
  static constexpr std::size_t kLeastModel = std::size_t{1} << 20U;

  /// `files` are a model's. `machine` names the settings that choose among packings. Null if the
  /// cache is off, or the model is small or does not come from files.
  static std::unique_ptr<WeightCache> open(const DiskCache& disk, std::vector<SharedBytes> files,
                                           std::string_view machine);

  WeightCache(DiskCache disk, std::vector<SharedBytes> files, std::string_view machine);
  WeightCache(const WeightCache&) = delete;
  WeightCache& operator=(const WeightCache&) = delete;
  /// Writes what is left to write.
  ~WeightCache();

  /// Nothing unless the cache has that many bytes for the key, and they are sound.
  [[nodiscard]] std::optional<SharedBytes> find(Digest key, std::size_t size) const;

  /// Is told of weights that it lacked. It writes those that are still in use when it comes to it.
  void add(const std::shared_ptr<const Packed>& packed);
  /// Starts to write what was added, on a thread of its own. It costs nothing if there is nothing.
  void save_soon() {
    if (has_news_.load(std::memory_order_relaxed)) start_writer();
  }
  /// Returns once all that was added is written, or cannot be.
  void save_now();

 private:
  using News = std::vector<std::shared_ptr<const Packed>>;

  void start_writer();
  void write_news();
  void write(const News& news);
  [[nodiscard]] Descriptor open_entry() const;
  [[nodiscard]] Digest model_digest();
  [[nodiscard]] Audience audience() const;

  DiskCache disk_;
  std::vector<SharedBytes> files_;
  std::string key_;
  /// Of the files' contents, and the key under which the disk cache remembers that.
  std::optional<Digest> digest_;
  std::string stamps_;

  mutable Mutex mutex_;
  std::shared_ptr<const WeightFile> mapped_;
  std::vector<std::weak_ptr<const Packed>> news_;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> has_given_up_ = false;
  /// The generation of the process in which a thread is writing, or zero.
  std::atomic<std::uint32_t> writer_ = 0;
};

}  // namespace neurun::core
