#pragma once

#include <atomic>
#include <cstdint>

#include "base/error.h"
#include "base/mutex.h"

namespace neurun::core::gpu {

/// A driver's threads do not come through a fork, so a child that called it would wait for ever.
class ForkGuard {
 public:
  /// Throws unless the first call was in this process.
  void check() const {
    const std::uint32_t ours = process_generation();
    std::uint32_t first = 0;
    if (process_.compare_exchange_strong(first, ours) || first == ours) return;
    fail(ErrorCode::kInvalidArgument,
         "the GPU's driver was started before this process was forked: use the GPU only after the "
         "fork, or spawn the process instead");
  }

 private:
  mutable std::atomic<std::uint32_t> process_ = 0;
};

}  // namespace neurun::core::gpu
