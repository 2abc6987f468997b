#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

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

  /// Consecutive indexes that one thread works through, while others may take over the later ones.
  class Stretch {
   public:
    /// `share` is null if no other thread can.
    Stretch(std::size_t first, std::size_t end, std::atomic<std::uint64_t>* share)
        : index_(first), end_(end), share_(share) {}

    [[nodiscard]] std::size_t index() const { return index_; }
    /// Takes the next index, which then must be done. False if the stretch has ended.
    bool advance();

   private:
    std::size_t index_;
    std::size_t end_;
    std::atomic<std::uint64_t>* share_;
  };
  /// Does the stretch's index, and each that it advances to until it ends.
  using StretchTask = FunctionRef<void(Stretch& stretch, int thread)>;

  /// How a loop is divided.
  struct Sharing {
    /// So many threads start with equal shares.
    std::size_t threads;
    /// Fewer indexes than this are not worth taking over from a thread that is at work.
    std::size_t least_taken = 1;
  };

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
  /// contiguous share, so successive loops find their data in the same cache. One that is done
  /// takes the later half of the largest share left, so a slow core does less. Tasks must not
  /// throw.
  void for_each(std::size_t count, Task task);
  /// The same for work that carries something over from one index to the next.
  void for_each_stretch(std::size_t count, Sharing sharing, StretchTask task);

 private:
  class Crew;

  int threads_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace neurun::core
