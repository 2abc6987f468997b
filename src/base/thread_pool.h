#pragma once

#include <atomic>
#include <cstddef>

#include "base/function_ref.h"

namespace neurun::core {

/// Splits loops over a few threads. Any number of callers may use one pool at once, each works on
/// its own loop, and a loop ends when its tasks end, even if no worker ever got a core. Workers
/// start on first use, and again in the child of a fork.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;

  /// `thread` is below threads() and is unique among the running tasks of one loop.
  using Task = FunctionRef<void(std::size_t index, int thread)>;

  /// Marks a run. Workers spin between loops only while a run is under way, and otherwise sleep.
  class Run {
   public:
    explicit Run(ThreadPool& pool);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

   private:
    ThreadPool& pool_;
  };

  /// `threads` counts the caller.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return threads_; }

  /// Calls `task` for every index below `count`, inside a Run. Each thread starts on its own
  /// contiguous share, so successive loops find their data in the same cache. Tasks must not throw.
  void for_each(std::size_t count, Task task);

 private:
  class Crew;

  int threads_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace neurun::core
