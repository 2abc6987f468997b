// Compiled kernels, kept in memory and on disk.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "backends/gpu/driver.h"
#include "weights/disk_cache.h"

namespace neurun::core::gpu {

/// A source, and its program once Programs has built it.
struct ProgramSlot {
  std::string source;
  std::mutex mutex;
  std::unique_ptr<Program> program;
  bool is_on_disk = false;
};

/// Any number of threads may call it at once.
class Programs {
 public:
  /// `kind` starts the names of its files.
  Programs(const Driver& driver, DiskCache cache, std::string_view kind);

  /// Equal sources share a slot for as long as anything holds it.
  [[nodiscard]] std::shared_ptr<ProgramSlot> slot_for(std::string source);

  /// Both use all cores. The first also stores the programs on disk, and throws if one fails. The
  /// second is for programs that may be dropped again, and leaves the slot of such a one empty.
  void build(std::span<ProgramSlot* const> slots) const;
  void try_build(std::span<ProgramSlot* const> slots) const;

 private:
  void fill(ProgramSlot& slot, bool stores) const;

  const Driver& driver_;
  DiskCache cache_;
  std::string kind_;
  std::string identity_;
  std::mutex mutex_;
  std::multimap<std::size_t, std::weak_ptr<ProgramSlot>> by_hash_;
  std::size_t made_ = 0;
};

}  // namespace neurun::core::gpu
