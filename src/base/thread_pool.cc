#include "base/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "base/float_mode.h"

namespace neurun::core {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr int kSpinsPerYield = 128;
constexpr std::chrono::microseconds kLongestSpin{90};

void relax() {
#ifdef __aarch64__
  asm volatile("yield");
#else
  __builtin_ia32_pause();
#endif
}

/// Spins briefly until `done()`, then offers the core to whoever is being waited for.
bool spin_then_yield(auto&& done) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (done()) return true;
    relax();
  }
  sched_yield();
  return false;
}

/// One caller's loop. Workers come and go as visitors, and it is reused only when it has none.
class Job {
 public:
  void set_threads(int threads) { shares_ = std::vector<Share>(static_cast<std::size_t>(threads)); }

  bool try_claim() {
    if (claimed_.exchange(true)) return false;
    if (visitors_ == 0) return true;
    claimed_ = false;
    return false;
  }

  void open(std::size_t count, const ThreadPool::Task& task) {
    task_ = &task;
    mode_ = FloatMode::current();
    unfinished_.store(count, std::memory_order_relaxed);
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      shares_[i].next.store(count * i / shares_.size(), std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / shares_.size();
    }
    open_ = true;
  }

  void finish_and_close() {
    work(0);
    while (!spin_then_yield([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
    open_ = false;
    claimed_ = false;
  }

  void visit(int thread) {
    if (!open_) return;
    ++visitors_;
    if (open_) {
      mode_.adopt();
      work(thread);
    }
    --visitors_;
  }

 private:
  struct alignas(kCacheLine) Share {
    std::atomic<std::size_t> next = 0;
    std::size_t end = 0;
  };

  /// Does the thread's own share, then whatever is left of the others.
  void work(int thread) {
    std::size_t finished = 0;
    for (std::size_t turn = 0; turn < shares_.size(); ++turn) {
      Share& share = shares_[(static_cast<std::size_t>(thread) + turn) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::size_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index >= share.end) break;
        (*task_)(index, thread);
        ++finished;
      }
    }
    if (finished != 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  alignas(kCacheLine) std::atomic<bool> claimed_ = false;
  std::atomic<bool> open_ = false;
  std::atomic<int> visitors_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  const ThreadPool::Task* task_ = nullptr;
  /// The caller's, so that a result does not depend on the thread that computes it.
  FloatMode mode_{};
  std::vector<Share> shares_;
};

}  // namespace

/// The workers of one process, and all that they share.
class ThreadPool::Crew {
 public:
  explicit Crew(int threads) {
    for (Job& job : jobs_) job.set_threads(threads);
    workers_.reserve(static_cast<std::size_t>(threads));
    try {
      for (int thread = 1; thread < threads; ++thread) {
        workers_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads. Those that exist take over the others' shares.
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  [[nodiscard]] bool is_in_this_process() const { return process_ == getpid(); }
  void begin_run() { ++runs_; }
  void end_run() { --runs_; }

  /// False if every job is taken, in which case the workers have enough to do anyway.
  bool try_run(std::size_t count, const Task& task) {
    for (Job& job : jobs_) {
      if (!job.try_claim()) continue;
      job.open(count, task);
      announce();
      job.finish_and_close();
      return true;
    }
    return false;
  }

 private:
  void announce() {
    ++news_;
    if (sleepers_ > 0) syscall(SYS_futex, &news_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  void serve(int thread) {
    for (std::uint32_t seen = news_; !stopping_; seen = news_) {
      for (Job& job : jobs_) job.visit(thread);
      await_news(seen);
    }
  }

  void await_news(std::uint32_t seen) {
    const auto give_up = std::chrono::steady_clock::now() + kLongestSpin;
    while (runs_ > 0 && std::chrono::steady_clock::now() < give_up) {
      if (spin_then_yield([&] { return news_.load(std::memory_order_relaxed) != seen; })) return;
    }
    ++sleepers_;
    syscall(SYS_futex, &news_, FUTEX_WAIT_PRIVATE, seen, nullptr);
    --sleepers_;
  }

  std::array<Job, 8> jobs_;
  alignas(kCacheLine) std::atomic<std::uint32_t> news_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<int> runs_ = 0;
  std::atomic<bool> stopping_ = false;
  pid_t process_ = getpid();
  std::vector<std::thread> workers_;
};

ThreadPool::Run::Run(ThreadPool& pool) : pool_(pool) {
  if (pool.threads_ == 1) return;
  Crew* crew = pool.crew_;
  if (crew == nullptr || !crew->is_in_this_process()) {
    // A parent's crew has no threads here and can be in any state, so it is left alone.
    auto fresh = std::make_unique<Crew>(pool.threads_);
    if (pool.crew_.compare_exchange_strong(crew, fresh.get())) crew = fresh.release();
  }
  crew->begin_run();
}

ThreadPool::Run::~Run() {
  if (Crew* crew = pool_.crew_) crew->end_run();
}

ThreadPool::~ThreadPool() {
  const Crew* crew = crew_;
  if (crew != nullptr && crew->is_in_this_process()) delete crew;
}

void ThreadPool::for_each(std::size_t count, Task task) {
  Crew* crew = crew_.load(std::memory_order_acquire);
  if (count > 1 && crew != nullptr && crew->try_run(count, task)) return;
  for (std::size_t index = 0; index < count; ++index) task(index, 0);
}

}  // namespace neurun::core
