#pragma once

#include <memory>
#include <optional>
#include <span>

#include "api/tflite_c/operator.h"
#include "api/tflite_c/reporter.h"
#include "import/format.h"
#include "neurun/model.h"

/// Operators are registered later than a model is made, so it may have to be loaded again.
struct TfLiteModel {
 public:
  /// Throws for a malformed model, but not for one that neurun cannot run by itself.
  explicit TfLiteModel(neurun::core::ModelSource source);

  /// Each node of these operators has its own state. Of two with one name, the later counts.
  [[nodiscard]] neurun::Model with(std::span<const std::shared_ptr<const TfLiteOperator>> operators,
                                   const neurun::tflite_c::Reporter& reporter) const;

 private:
  neurun::core::ModelSource source_;
  std::optional<neurun::Model> alone_;
};
