#pragma once

#include <chrono>

#include "cli/arguments.h"
#include "cli/media/inputs.h"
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
  enum class Purpose : std::uint8_t {
    kAnswer,
    kExamine,  ///< The answer is not read, so noise can stand in for files.
  };

  struct PictureInput {
    std::string file;
    PictureLayout layout;
  };

  Session(const ModelArguments& arguments, Purpose purpose);

  /// Plans, and packs the weights.
  void prepare();
  Milliseconds run(StepObserver* observer = nullptr) {
    return timed_run(execution_, arguments_, observer);
  }

  [[nodiscard]] const ModelArguments& arguments() const { return arguments_; }
  [[nodiscard]] const Model& model() const { return compiled_.model(); }
  [[nodiscard]] Execution& execution() { return execution_; }
  [[nodiscard]] std::size_t threads() const {
    return static_cast<std::size_t>(compiled_.threads());
  }
  [[nodiscard]] std::size_t memory_limit() const { return compiled_.memory_limit(); }
  /// Its inputs and outputs are in the order of the execution's.
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  /// The first input that was one.
  [[nodiscard]] const std::optional<PictureInput>& picture() const { return picture_; }
  /// Loading and compiling, and then prepare().
  [[nodiscard]] Milliseconds load_time() const { return load_time_; }
  [[nodiscard]] Milliseconds prepare_time() const { return prepare_time_; }

 private:
  void read_input(std::size_t index, const std::string& path, Purpose purpose);
  /// Gives an input's named extents to the later inputs that have the same names and no --shape.
  void share_extents(std::size_t index);
  void note_open_extents() const;

  ModelArguments arguments_;
  Clock::time_point opened_ = Clock::now();
  CompiledModel compiled_;
  Execution execution_;
  Milliseconds load_time_;
  Milliseconds prepare_time_{};
  Metadata metadata_;
  std::optional<PictureInput> picture_;
  bool has_sound_ = false;
};

}  // namespace neurun::cli
