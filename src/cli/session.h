#pragma once

#include <chrono>

#include "arguments.h"
#include "neurun/execution.h"

namespace neurun::cli {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// A model that is loaded, has the user's input files, and is ready to run.
class Session {
 public:
  /// Either there is a file for every input or, if `files_are_optional`, for none.
  Session(const ModelArguments& arguments, bool files_are_optional);

  /// Runs the model, and tells how long that took.
  Milliseconds run(StepObserver* observer = nullptr);

  [[nodiscard]] Execution& execution() { return execution_; }
  [[nodiscard]] bool has_picture() const { return has_picture_; }
  /// Loading, compiling and planning, without reading the inputs.
  [[nodiscard]] Milliseconds setup_time() const { return setup_time_; }
  /// Such as "2 threads".
  [[nodiscard]] std::string threads() const;

 private:
  void read_input(std::size_t index, const std::string& path, const Normalization& normalization);

  Clock::time_point opened_ = Clock::now();
  CompiledModel model_;
  Execution execution_;
  Milliseconds setup_time_;
  std::optional<double> timeout_seconds_;
  bool has_picture_ = false;
};

}  // namespace neurun::cli
