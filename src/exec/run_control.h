#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>

#include "neurun/interrupter.h"
#include "neurun/report.h"

namespace neurun::core {

class DeviceMemory;

/// What can end or watch a run. Limits are looked at between steps and between loop iterations.
struct RunControl {
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> deadline{};
  /// For each While, from its start.
  std::optional<std::chrono::nanoseconds> loop_timeout{};
  /// Another thread may set it.
  const std::atomic<bool>* cancelled = nullptr;
  StepObserver* observer = nullptr;
  Interrupter* interrupter = nullptr;
  /// The starts of the inputs and destinations that are a device's memory.
  std::span<const std::byte* const> on_device{};
  /// The memory of a plan's residents. Their addresses lie in a range of the host's that starts
  /// at `resident_origin`. That is never touched, and only gives their offsets.
  const DeviceMemory* resident_memory = nullptr;
  const std::byte* resident_origin = nullptr;

  /// Throws kCancelled or kDeadlineExceeded.
  void check() const {
    if (deadline || interrupter != nullptr ||
        (cancelled != nullptr && cancelled->load(std::memory_order_relaxed))) {
      enforce();
    }
  }
  /// The same, out of line.
  void enforce() const;
  /// After the last step. Throws kCancelled.
  void check_at_end() const;
};

}  // namespace neurun::core
