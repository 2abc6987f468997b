// Letting go of the GIL, in a way that is safe beside signals, forks and the end of the program.
#pragma once

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <exception>

#include "neurun/interrupter.h"

namespace neurun::python {

/// Comes before everything below.
void watch_the_process();

/// Once Python is shutting down, versions before 3.14 end a daemon thread that wants the GIL by
/// unwinding its stack, which aborts in C++ frames. Such a thread sleeps here instead, as in 3.14.
class ExitTrap {
 public:
  ExitTrap() = default;
  ExitTrap(const ExitTrap&) = delete;
  ExitTrap& operator=(const ExitTrap&) = delete;
  ~ExitTrap();

  /// For a function of Python's C API that may take the GIL, or run Python code.
  static auto call(auto function, auto... arguments) {
    ExitTrap trap;
    const auto result = function(arguments...);
    trap.is_set_ = false;
    return result;
  }

 private:
  bool is_set_ = true;
};

/// Other Python threads run from its construction until take_back(). As a run's interrupter, it
/// lets Python's signal handlers run, and ends the run if one raises or the program is ending.
class ReleasedGil final : public Interrupter {
 public:
  ReleasedGil() { release(); }

  void take_back();
  [[nodiscard]] bool has_handler_raised() const { return has_handler_raised_; }

  bool interrupts() override;
  bool interrupts_at_end() override;

 private:
  void release();

  PyThreadState* released_ = nullptr;
  pthread_t owner_ = pthread_self();
  /// In milliseconds. Zero until the first step.
  std::atomic<std::int64_t> next_look_ = 0;
  bool has_handler_raised_ = false;
};

/// Calls `work` with an Interrupter, while other Python threads run.
void without_gil(auto&& work) {
  ReleasedGil gil;
  std::exception_ptr failure;
  try {
    work(gil);
  } catch (...) {
    failure = std::current_exception();
  }
  gil.take_back();
  if (gil.has_handler_raised()) throw nanobind::python_error();
  if (failure) std::rethrow_exception(failure);
}

/// Tells that an object is being used without the GIL, which guards this mark. In a forked child
/// that use is over, since its thread is gone.
class BusyMark {
 public:
  class Scope {
   public:
    explicit Scope(BusyMark& mark);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { mark_.set_in_ = 0; }

   private:
    BusyMark& mark_;
  };

  [[nodiscard]] bool is_set() const;

 private:
  /// The generation of a process, or zero.
  std::uint32_t set_in_ = 0;
};

}  // namespace neurun::python
