// What both of the package's APIs do around a run.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "gil.h"
#include "neurun/error.h"
#include "neurun/execution.h"

namespace neurun::python {

inline std::optional<std::chrono::steady_clock::time_point> deadline_after(
    std::optional<double> seconds) {
  constexpr double kLongest = 1e9;
  if (!seconds) return std::nullopt;
  if (!(*seconds > 0)) throw nanobind::value_error("timeout must be a positive number of seconds");
  const std::chrono::duration<double> wait(std::min(*seconds, kLongest));
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(wait);
}

/// Becomes a RuntimeError, whatever its code.
class RunFailure : public Error {
 public:
  explicit RunFailure(const Error& error) : Error(error) {}
};

/// As without_gil(), but a failure is a RuntimeError, or a TimeoutError.
void run_without_gil(auto&& work) {
  try {
    without_gil(work);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kDeadlineExceeded) throw;
    throw RunFailure(error);
  }
}

/// A result that outgrows its array is no fault: it is still in output().
inline void run_into_arrays(Execution& execution, const RunOptions& options) {
  try {
    execution.run(options);
  } catch (const Error&) {
    if (!execution.has_outputs()) throw;
  }
}

}  // namespace neurun::python
