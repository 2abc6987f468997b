// What `run` makes of a model's outputs. A shape alone is never evidence.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/reports/findings.h"
#include "cli/session.h"

namespace neurun::cli {

struct Output {
  std::string name;
  TensorRef tensor;
  std::optional<std::vector<ScoredClass>> classes{};
  std::optional<Mask> mask{};
  /// Whether Interpretation::detections tells all that it holds.
  bool is_of_detections = false;
};

struct Interpretation {
  std::vector<Output> outputs;
  std::optional<std::vector<Detection>> detections;

  /// The first, or null.
  [[nodiscard]] const Mask* mask() const;
};

/// Of a session that has run. Refuses flags that find nothing to apply to.
Interpretation interpret(Session& session, const RunArguments& arguments,
                         const std::optional<Labels>& given_labels);

}  // namespace neurun::cli
