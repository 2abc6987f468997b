#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/descriptor.h"
#include "base/mutex.h"

namespace neurun::nnapi {

using core::Descriptor;

/// Throws unless `number` is open.
Descriptor duplicate_descriptor(int number);

/// The end of a computation, or a fence from outside. Any number of threads may use it.
class Event {
 public:
  /// For a computation. Only one with dependencies offers a fence.
  explicit Event(bool offers_fence) : offers_fence_(offers_fence) {}
  explicit Event(Descriptor fence) : fence_(std::move(fence)), is_external_(true) {}

  /// Whether it came through a fork, which its computation's thread did not.
  [[nodiscard]] bool is_inherited() const { return process_ != core::process_generation(); }
  /// Only the first counts.
  void signal(int result);
  /// Both give a result code.
  [[nodiscard]] int wait();
  [[nodiscard]] std::optional<int> result_if_signalled();

  /// It becomes readable on success, and hangs up without data on failure.
  [[nodiscard]] Descriptor fence();

 private:
  void signal_fence();
  void fail_if_inherited();

  core::Mutex mutex_;
  std::atomic<bool> is_signalled_ = false;
  std::uint32_t process_ = core::process_generation();
  std::optional<int> result_;
  /// A computation's is the reading end of a pipe, which is made when it is first asked for.
  Descriptor fence_;
  Descriptor writing_end_;
  bool offers_fence_ = true;
  bool is_external_ = false;
};

}  // namespace neurun::nnapi
