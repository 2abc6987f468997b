// Compiled kernels, kept in memory and on disk.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/driver.h"
#include "base/function_ref.h"
#include "weights/disk_cache.h"

namespace neurun::core::gpu {

/// A source, and its program once Programs has built it.
struct ProgramSlot : std::enable_shared_from_this<ProgramSlot> {
  std::string key;
  std::string source;
  std::mutex mutex;
  /// At most one of these is set, and one is once `is_built`.
  std::unique_ptr<Program> program;
  std::string failure;
  std::atomic<bool> is_built = false;
  /// Whether nothing is left for Programs::build() to do.
  std::atomic<bool> is_settled = false;
};

/// Any number of threads may call it at once.
class Programs {
 public:
  /// `kind` starts the names of its files.
  Programs(const Driver& driver, DiskCache cache, std::string_view kind);

  /// Equal keys share a slot for as long as anything holds it. A key decides its source, and is
  /// much quicker to write. It is not read once `write_source` has been called.
  [[nodiscard]] std::shared_ptr<ProgramSlot> slot_for(std::string_view key,
                                                      FunctionRef<std::string()> write_source);

  /// On all cores. Unless they are only on trial, the programs then go to disk, and stay in memory
  /// when no plan holds them.
  void build(std::vector<ProgramSlot*> slots, bool are_on_trial = false);

 private:
  void fill(ProgramSlot& slot, bool is_on_trial);

  const Driver& driver_;
  DiskCache cache_;
  std::string kind_;
  std::string identity_;
  std::mutex mutex_;
  std::multimap<std::size_t, std::weak_ptr<ProgramSlot>> by_hash_;
  std::size_t made_ = 0;
  /// Oldest first.
  std::deque<std::shared_ptr<ProgramSlot>> kept_;
};

}  // namespace neurun::core::gpu
