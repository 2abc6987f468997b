// Locks that a forked child can use, whatever the other threads of its parent were doing.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace neurun::core {

/// Never zero, and different in a forked child from what it was in any of its ancestors.
std::uint32_t process_generation();

/// For short critical sections. A fork waits until no other thread is inside one, so the child
/// finds every Mutex free and what it guards whole. Sections may nest, but must not wait for
/// another thread, such as a pool's worker.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// For taking turns at long work. A fork does not wait, and the child finds it free, so it must not
/// guard data that the work leaves half changed.
class LongMutex {
 public:
  void lock();
  void unlock();

 private:
  /// The generation of the process whose thread holds it, or zero.
  std::atomic<std::uint32_t> holder_ = 0;
};

}  // namespace neurun::core
