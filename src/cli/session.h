#pragma once

#include <chrono>

#include "cli/arguments.h"
#include "cli/feeder.h"
#include "neurun/execution.h"

namespace neurun::cli {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// Runs within the user's --timeout, and tells how long that took.
Milliseconds timed_run(Execution& execution, const ModelArguments& arguments,
                       StepObserver* observer = nullptr);

/// A model that is loaded and compiled, and has its inputs.
class Session {
 public:
  Session(const ModelArguments& arguments, Purpose purpose);

  /// Plans, and packs the weights.
  void prepare();
  Milliseconds run(StepObserver* observer = nullptr) {
    return timed_run(execution_, arguments_, observer);
  }

  [[nodiscard]] const ModelArguments& arguments() const { return arguments_; }
  [[nodiscard]] const Model& model() const { return compiled_.model(); }
  [[nodiscard]] const CompiledModel& compiled() const { return compiled_; }
  [[nodiscard]] Execution& execution() { return execution_; }
  [[nodiscard]] std::size_t threads() const {
    return static_cast<std::size_t>(compiled_.threads());
  }
  [[nodiscard]] std::size_t memory_limit() const { return compiled_.memory_limit(); }
  /// Its inputs and outputs are in the order of the execution's.
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] const std::optional<YoloDescription>& yolo() const { return yolo_; }
  [[nodiscard]] Feeder& feeder() { return feeder_; }
  /// Loading and compiling, and then prepare().
  [[nodiscard]] Milliseconds load_time() const { return load_time_; }
  [[nodiscard]] Milliseconds prepare_time() const { return prepare_time_; }

 private:
  ModelArguments arguments_;
  Clock::time_point opened_ = Clock::now();
  CompiledModel compiled_;
  Execution execution_;
  Milliseconds load_time_;
  Milliseconds prepare_time_{};
  Metadata metadata_;
  std::optional<YoloDescription> yolo_;
  Feeder feeder_;
};

}  // namespace neurun::cli
