#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "import/tflite/operator.h"
#include "ops/tensor/generate.h"

namespace neurun::core::tflite {

/// Builds an operator from nodes that each take the result of the one before, and that keep the
/// type of the operator's output. It starts at input 0.
class Chain {
 public:
  explicit Chain(OperatorImport& op) : op_(&op), value_(op.input(0)) {}

  Chain& then(Op next, std::vector<ValueId> more_inputs = {}) {
    more_inputs.insert(more_inputs.begin(), value());
    last_.emplace(std::move(next), std::move(more_inputs));
    return *this;
  }

  /// The result so far.
  ValueId value() {
    if (auto last = std::exchange(last_, std::nullopt)) {
      value_ = op_->compute(std::move(last->first), std::move(last->second), op_->output_type());
    }
    return value_;
  }
  ValueId shape() { return op_->compute(ops::ShapeOf{}, {value()}, {DType::kInt64}); }

  /// Makes the result the operator's output.
  void finish() {
    if (!last_) return op_->emit_copy(value_);
    op_->emit(std::move(last_->first), std::move(last_->second));
  }

 private:
  OperatorImport* op_;
  ValueId value_;
  std::optional<std::pair<Op, std::vector<ValueId>>> last_;
};

}  // namespace neurun::core::tflite
