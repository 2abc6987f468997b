// What `run` makes of a model's outputs. A shape alone is never evidence.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/reports/findings.h"
#include "cli/reports/provenance.h"
#include "cli/session.h"

namespace neurun::cli {

struct Output {
  std::string name;
  TensorRef tensor;
  std::optional<std::vector<ScoredClass>> classes{};
  std::optional<Mask> mask{};
  /// Whether Interpretation::detections tells all that it holds.
  bool is_of_detections = false;
  /// Whether its elements would be too many to print, for what they add.
  bool omits_values = false;
};

struct Interpretation {
  std::vector<Output> outputs;
  std::optional<std::vector<Detection>> detections;
  /// The lowest score of those.
  double threshold = 0;
  /// What to draw under any boxes.
  std::optional<Mask> mask;
};

class Interpreter {
 public:
  Interpreter(Session& session, const RunArguments& arguments);

  /// Of the session's last run.
  [[nodiscard]] Interpretation read() const;
  /// Refuses flags that found nothing to apply to.
  void check_flags_apply(const Interpretation& result) const;

 private:
  [[nodiscard]] std::optional<DetectorOutputs> postprocessed() const;
  [[nodiscard]] const std::optional<Labels>& any_labels() const;
  void read_yolo(std::span<const TensorRef> tensors, Interpretation& result) const;
  void read_detections(std::span<const TensorRef> tensors, Interpretation& result) const;
  void read_classes(std::size_t index, Output& output) const;
  void read_mask(std::size_t index, Interpretation& result) const;

  Session* session_;
  const RunArguments* arguments_;
  Provenance graph_;
  std::optional<Labels> given_labels_;
  /// For each output.
  std::vector<Provenance::Origin> origins_;
  std::vector<std::optional<Labels>> labels_;
};

}  // namespace neurun::cli
