#include "base/mutex.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

namespace neurun::core {
namespace {

bool holds_in_a_child(auto&& condition) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(condition() ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(Mutex, AChildFindsItFreeAndItsDataWhole) {
  Mutex outer;
  Mutex inner;
  bool is_changing = false;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::scoped_lock first(outer);
      is_changing = true;
      std::this_thread::yield();
      const std::scoped_lock second(inner);
      is_changing = false;
    }
  });
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(holds_in_a_child([&] {
      const std::scoped_lock first(outer);
      const std::scoped_lock second(inner);
      return !is_changing;
    }));
  }
}

TEST(LongMutex, AChildFindsItFree) {
  LongMutex mutex;
  const std::scoped_lock held(mutex);
  const std::uint32_t parent = process_generation();
  EXPECT_TRUE(holds_in_a_child([&] {
    const std::scoped_lock again(mutex);
    return process_generation() != parent;
  }));
}

}  // namespace
}  // namespace neurun::core
