#include "base/mutex.h"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace neurun::core {
namespace {

std::atomic<std::uint32_t> this_generation = 1;
std::atomic<int> forks_under_way = 0;
/// Those that hold a Mutex or wait for one.
std::atomic<int> threads_in_sections = 0;
thread_local int section_depth = 0;

void nap_while(auto&& condition) {
  while (condition()) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

int own_sections() { return section_depth > 0 ? 1 : 0; }

void before_fork() {
  ++forks_under_way;
  nap_while([] { return threads_in_sections != own_sections(); });
}

void after_fork_in_parent() { --forks_under_way; }

void after_fork_in_child() {
  ++this_generation;
  forks_under_way = 0;
  threads_in_sections = own_sections();
}

// At load time, because a fork could come in the middle of a first use.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

std::uint32_t process_generation() { return this_generation.load(std::memory_order_relaxed); }

void Mutex::lock() {
  if (section_depth++ == 0) {
    for (++threads_in_sections; forks_under_way != 0; ++threads_in_sections) {
      --threads_in_sections;
      nap_while([] { return forks_under_way != 0; });
    }
  }
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  if (--section_depth == 0) --threads_in_sections;
}

void LongMutex::lock() {
  const std::uint32_t ours = process_generation();
  while (holder_.exchange(ours) == ours) holder_.wait(ours);
}

void LongMutex::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

}  // namespace neurun::core
