#include "gil.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

namespace neurun::python {
namespace {

/// Each look waits for the GIL, which a busy thread gives up only after 5 ms.
constexpr std::int64_t kMillisecondsBetweenLooks = 100;
constexpr std::chrono::seconds kLongestWaitAtExit{2};

std::atomic<int> threads_without_gil = 0;
std::atomic<bool> is_exiting = false;
std::uint32_t generation = 1;

/// It is read at every step, and the precise clock takes several times as long.
std::int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

[[noreturn]] void sleep_for_ever() {
  while (true) pause();
}

/// The libraries' destructors come next, and must not run beside a daemon thread's work.
void end_all_work() {
  is_exiting = true;
  const auto give_up = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (threads_without_gil > 0 && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void forget_other_threads() {
  threads_without_gil = 0;
  ++generation;
}

}  // namespace

void watch_the_process() {
  is_exiting = false;
  Py_AtExit(end_all_work);
  pthread_atfork(nullptr, nullptr, forget_other_threads);
}

ExitTrap::~ExitTrap() {
  if (is_set_) sleep_for_ever();
}

void ReleasedGil::release() {
  ++threads_without_gil;
  released_ = PyEval_SaveThread();
}

void ReleasedGil::take_back() {
  if (released_ == nullptr) return;
  --threads_without_gil;
  if (is_exiting) sleep_for_ever();
  ExitTrap::call([&] {
    PyEval_RestoreThread(std::exchange(released_, nullptr));
    return true;
  });
}

bool ReleasedGil::interrupts() {
  if (is_exiting.load(std::memory_order_relaxed)) return true;
  const std::int64_t now = coarse_milliseconds();
  const std::int64_t due = next_look_.load(std::memory_order_relaxed);
  if (now < due || pthread_equal(pthread_self(), owner_) == 0) return false;
  next_look_.store(now + kMillisecondsBetweenLooks, std::memory_order_relaxed);
  // Python runs handlers only on its main thread.
  if (due == 0 || syscall(SYS_gettid) != getpid()) return false;
  const bool ends = interrupts_at_end();
  release();
  return ends;
}

bool ReleasedGil::interrupts_at_end() {
  take_back();
  has_handler_raised_ = has_handler_raised_ || ExitTrap::call(PyErr_CheckSignals) != 0;
  return has_handler_raised_;
}

BusyMark::Scope::Scope(BusyMark& mark) : mark_(mark) { mark.set_in_ = generation; }

bool BusyMark::is_set() const { return set_in_ == generation; }

}  // namespace neurun::python
