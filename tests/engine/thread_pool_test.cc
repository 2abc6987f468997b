#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include "base/cpu_info.h"

/// ThreadSanitizer would otherwise end a child that starts threads.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "die_after_fork=0";
}

namespace neurun::core {
namespace {

/// Whether loops of many lengths each do every task once, with no thread index in use twice.
bool covers_every_task(ThreadPool& pool) {
  const ThreadPool::Run run(pool);
  std::atomic<bool> clash = false;
  for (std::size_t count = 0; count < 200; ++count) {
    std::vector<int> visits(count);
    std::array<std::atomic<bool>, 4> busy{};
    pool.for_each(count, [&](std::size_t index, int thread) {
      if (thread >= pool.threads() || busy.at(thread).exchange(true)) clash = true;
      ++visits[index];
      busy.at(thread) = false;
    });
    if (!std::ranges::all_of(visits, [](int n) { return n == 1; })) return false;
  }
  return !clash;
}

TEST(ThreadPool, DoesEveryTaskOnce) {
  for (int threads = 1; threads <= 4; ++threads) {
    ThreadPool pool(threads);
    EXPECT_TRUE(covers_every_task(pool)) << threads;
  }
}

TEST(ThreadPool, RunsTasksAtTheSameTime) {
  ThreadPool pool(3);
  const ThreadPool::Run run(pool);
  std::atomic<int> arrived = 0;
  pool.for_each(3, [&](std::size_t /*index*/, int /*thread*/) {
    ++arrived;
    while (arrived < 3) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 3);
}

TEST(ThreadPool, TakesOverFromAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  const ThreadPool::Run run(pool);
  constexpr std::size_t kCount = 64;
  std::atomic<std::size_t> done = 0;
  std::atomic<int> stretches = 0;
  pool.for_each_stretch(kCount, {2}, [&](ThreadPool::Stretch& stretch, int /*thread*/) {
    ++stretches;
    do {
      while (stretch.index() == 0 && done < kCount - 1) std::this_thread::yield();
      ++done;
    } while (stretch.advance());
  });
  EXPECT_EQ(done, kCount);
  EXPECT_LE(stretches, 8);  // Half of what is left each time, and not one by one.
}

TEST(ThreadPool, FinishesWhatIsTooLittleToTakeOver) {
  ThreadPool pool(4);
  const ThreadPool::Run run(pool);
  for (std::size_t count = 0; count < 100; ++count) {
    std::vector<int> visits(count);
    pool.for_each_stretch(count, {1 + count % 5, 1 + count % 7},
                          [&](ThreadPool::Stretch& stretch, int /*thread*/) {
                            do {
                              ++visits[stretch.index()];
                            } while (stretch.advance());
                          });
    ASSERT_EQ(visits, std::vector(count, 1));
  }
}

TEST(ThreadPool, ServesMoreCallersThanItHasJobs) {
  ThreadPool pool(3);
  std::atomic<int> satisfied = 0;
  {
    std::array<std::jthread, 12> callers;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] { satisfied += covers_every_task(pool) ? 1 : 0; });
    }
  }
  EXPECT_EQ(satisfied, 12);
}

TEST(ThreadPool, WorksAfterFork) {
  ThreadPool pool(2);
  ASSERT_TRUE(covers_every_task(pool));
  const pid_t child = fork();
  if (child == 0) _exit(covers_every_task(pool) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(CpuInfo, UsableCoresFollowAffinity) {
  int cores = 0;
  std::jthread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    cores = usable_cores();
  }).join();
  EXPECT_EQ(cores, 1);
}

}  // namespace
}  // namespace neurun::core
