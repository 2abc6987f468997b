#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/json.h"
#include "cli/media/outputs.h"
#include "cli/reports/interpretation.h"

namespace neurun::cli {

/// What `run` does for one set of inputs: one run, or one for each window of a long sound.
class Job {
 public:
  Job(Session& session, const RunArguments& arguments);

  /// The files that it writes, with `name` in the place of {}.
  [[nodiscard]] std::vector<std::string> destinations(std::string_view name) const;
  /// Runs the inputs that are fed, and writes those files. It adds the answer to `json`, or prints
  /// it if that is null. Returns the time of the runs.
  Milliseconds run(Json* json, std::string_view name = "{}");
  /// Whether the last failure was of a flag that fits no answer so far.
  [[nodiscard]] bool has_misfit_flags() const { return has_misfit_flags_; }

 private:
  /// How a sound is cut. Without one, there is one window.
  struct Windows {
    std::size_t count = 1;
    std::size_t hop = 0;
  };

  [[nodiscard]] Windows windows() const;
  Interpretation interpret(bool has_windows);
  void check_flags(const Interpretation& result);
  void draw_on_picture(const Interpretation& result, const std::string& path) const;
  [[nodiscard]] OutputMeaning meaning_of(std::size_t output, const Windows& cut,
                                         bool is_sound) const;

  Session* session_;
  const RunArguments* arguments_;
  Interpreter interpreter_;
  /// For each output.
  std::vector<std::optional<std::string>> paths_;
  bool has_answered_ = false;
  bool has_misfit_flags_ = false;
};

}  // namespace neurun::cli
