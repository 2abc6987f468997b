#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "arrays.h"
#include "gil.h"
#include "neurun/execution.h"
#include "result_memory.h"

namespace neurun::python {

/// Ends the runs that it is given to, while it is set.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

/// Runs a model straight from the caller's arrays into new ones. One thread at a time.
class Caller {
 public:
  explicit Caller(const CompiledModel& model);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  /// Signature 0 is the main one, and the named ones follow. `rooms` is empty, or has None or an
  /// array for each output. A result that could be written there is that very array. A value or a
  /// room may be a DeviceTensor, and a room a function that makes one for a shape.
  nb::list call(std::size_t signature, const nb::list& values, std::optional<double> timeout,
                const StopFlag* stop, const nb::list& rooms);
  void reset();

 private:
  struct Output {
    ArrayType type;
    /// False once its shape has been seen to depend on data.
    bool is_predictable = true;
    /// Of the last result.
    std::size_t size = 0;
  };
  struct Entry {
    explicit Entry(Execution of_signature);

    Execution execution;
    std::vector<ArrayType> inputs;
    std::vector<Output> outputs;
    bool is_prepared = false;
  };
  class Call;

  void require_idle() const;

  ResultMemory memory_;
  std::vector<Entry> entries_;
  std::size_t last_ = 0;
  BusyMark busy_;
};

}  // namespace neurun::python
