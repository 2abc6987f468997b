#include "base/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdint>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "base/float_mode.h"

namespace neurun::core {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr int kSpinsAtOnce = 128;
constexpr std::chrono::microseconds kLongestSpin{90};
/// Less than the time slice that Linux gives a thread on a core that it shares.
constexpr std::chrono::microseconds kLongestTurn{700};

void relax() {
#ifdef __aarch64__
  asm volatile("yield");
#else
  __builtin_ia32_pause();
#endif
}

bool spin_briefly(auto&& done) {
  for (int spin = 0; spin < kSpinsAtOnce; ++spin) {
    if (done()) return true;
    relax();
  }
  return false;
}

/// The core that each thread of a pool was last seen on. All callers count as thread 0.
class Seats {
 public:
  explicit Seats(int threads) : cores_(static_cast<std::size_t>(threads)) {
    for (std::atomic<int>& core : cores_) core.store(-1, std::memory_order_relaxed);
  }

  int note(int thread) {
    const int core = sched_getcpu();
    std::atomic<int>& seat = cores_[static_cast<std::size_t>(thread)];
    if (seat.load(std::memory_order_relaxed) != core) seat.store(core, std::memory_order_relaxed);
    return core;
  }

  /// For a thread that waits. Yielding to another program would lose the core for milliseconds.
  void yield_if_shared(int thread) {
    const int core = note(thread);
    const auto is_here = [&](const std::atomic<int>& seat) {
      return seat.load(std::memory_order_relaxed) == core;
    };
    if (std::ranges::count_if(cores_, is_here) > 1) sched_yield();
  }

 private:
  std::vector<std::atomic<int>> cores_;
};

/// The indexes that are left to one thread, in the form that they have in an atomic word.
struct Left {
  static constexpr std::size_t kMostIndexes = INT32_MAX;
  static constexpr std::uint64_t kAtWork = std::uint64_t{1} << 63U;

  static Left of(std::uint64_t word) {
    return {word & UINT32_MAX, (word & ~kAtWork) >> 32U, (word & kAtWork) != 0};
  }
  [[nodiscard]] std::uint64_t word() const {
    return next | end << 32U | (is_at_work ? kAtWork : 0);
  }
  [[nodiscard]] std::size_t size() const { return next < end ? end - next : 0; }
  /// A thread that has not come may never get a core, so it keeps nothing.
  [[nodiscard]] std::size_t spare(std::size_t least) const {
    if (!is_at_work) return size();
    return (size() + 1) / 2 >= least ? (size() + 1) / 2 : 0;
  }

  std::size_t next;
  std::size_t end;
  bool is_at_work;
};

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

  void open(std::size_t count, ThreadPool::Sharing sharing, const ThreadPool::StretchTask& task) {
    task_ = &task;
    least_taken_ = sharing.least_taken;
    mode_ = FloatMode::current();
    unfinished_.store(count, std::memory_order_relaxed);
    const std::size_t threads = std::min(sharing.threads, shares_.size());
    const auto start = [&](std::size_t i) { return count * std::min(i, threads) / threads; };
    for (std::size_t i = 0; i < shares_.size(); ++i)
      shares_[i].left.store(Left{start(i), start(i + 1), i == 0}.word(), std::memory_order_relaxed);
    open_ = true;
  }

  void finish_and_close(Seats& seats) {
    work(0);
    while (!spin_briefly([&] { return unfinished_.load(std::memory_order_acquire) == 0; }))
      seats.yield_if_shared(0);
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
    std::atomic<std::uint64_t> left = 0;
  };

  /// Does the thread's own share, then what the others can spare.
  void work(int thread) {
    std::atomic<std::uint64_t>& own = shares_[static_cast<std::size_t>(thread)].left;
    std::size_t finished = 0;
    for (auto first = begin_own(own); first || (first = take_over(own)); first.reset()) {
      ThreadPool::Stretch stretch(*first, 0, &own);
      (*task_)(stretch, thread);
      finished += stretch.index() + 1 - *first;
    }
    if (finished != 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  static std::optional<std::size_t> begin_own(std::atomic<std::uint64_t>& own) {
    for (std::uint64_t word = own.load(std::memory_order_relaxed); Left::of(word).size() != 0;) {
      if (own.compare_exchange_weak(word, (word + 1) | Left::kAtWork, std::memory_order_relaxed))
        return Left::of(word).next;
    }
    return std::nullopt;
  }

  /// Returns the first of the indexes that it takes, and makes the others its own share.
  std::optional<std::size_t> take_over(std::atomic<std::uint64_t>& own) {
    while (true) {
      Share* richest = nullptr;
      Left left{};
      for (Share& share : shares_) {
        const Left seen = Left::of(share.left.load(std::memory_order_relaxed));
        if (seen.spare(least_taken_) <= left.spare(least_taken_)) continue;
        richest = &share;
        left = seen;
      }
      if (richest == nullptr) return std::nullopt;
      const std::size_t first = left.end - left.spare(least_taken_);
      std::uint64_t expected = left.word();
      if (richest->left.compare_exchange_strong(expected,
                                                Left{left.next, first, left.is_at_work}.word(),
                                                std::memory_order_relaxed)) {
        own.store(Left{first + 1, left.end, true}.word(), std::memory_order_relaxed);
        return first;
      }
    }
  }

  alignas(kCacheLine) std::atomic<bool> claimed_ = false;
  std::atomic<bool> open_ = false;
  std::atomic<int> visitors_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  const ThreadPool::StretchTask* task_ = nullptr;
  std::size_t least_taken_ = 1;
  /// The caller's, so that a result does not depend on the thread that computes it.
  FloatMode mode_{};
  std::vector<Share> shares_;
};

}  // namespace

/// The workers of one process, and all that they share.
class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : seats_(threads) {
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
  bool try_run(std::size_t count, Sharing sharing, const StretchTask& task) {
    for (Job& job : jobs_) {
      if (!job.try_claim()) continue;
      seats_.note(0);
      job.open(count, sharing, task);
      announce();
      job.finish_and_close(seats_);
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
    auto turn_began = std::chrono::steady_clock::now();
    for (std::uint32_t seen = news_; !stopping_; seen = news_) {
      seats_.note(thread);
      for (Job& job : jobs_) job.visit(thread);
      // If another program wants the core, it had better get it now than in the middle of a task.
      if (std::chrono::steady_clock::now() - turn_began > kLongestTurn) {
        sched_yield();
        turn_began = std::chrono::steady_clock::now();
      }
      await_news(seen, thread);
    }
  }

  void await_news(std::uint32_t seen, int thread) {
    const auto give_up = std::chrono::steady_clock::now() + kLongestSpin;
    while (runs_ > 0 && std::chrono::steady_clock::now() < give_up) {
      if (spin_briefly([&] { return news_.load(std::memory_order_relaxed) != seen; })) return;
      seats_.yield_if_shared(thread);
    }
    ++sleepers_;
    syscall(SYS_futex, &news_, FUTEX_WAIT_PRIVATE, seen, nullptr);
    --sleepers_;
  }

  std::array<Job, 8> jobs_;
  Seats seats_;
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

bool ThreadPool::Stretch::advance() {
  if (share_ != nullptr) end_ = Left::of(share_->fetch_add(1, std::memory_order_relaxed)).end;
  if (index_ + 1 >= end_) return false;
  ++index_;
  return true;
}

void ThreadPool::for_each(std::size_t count, Task task) {
  if (count == 1) return task(0, 0);
  for_each_stretch(count, {static_cast<std::size_t>(threads_)}, [&](Stretch& stretch, int thread) {
    do {
      task(stretch.index(), thread);
    } while (stretch.advance());
  });
}

void ThreadPool::for_each_stretch(std::size_t count, Sharing sharing, StretchTask task) {
  Crew* crew = crew_.load(std::memory_order_acquire);
  const bool may_share = count > 1 && count <= Left::kMostIndexes && crew != nullptr;
  if (count == 0 || (may_share && crew->try_run(count, sharing, task))) return;
  Stretch all(0, count, nullptr);
  task(all, 0);
}

}  // namespace neurun::core
