#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/layers/panels.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {

/// Dense rows to multiply, and where their sums go.
struct GateRows {
  const std::byte* in;
  Index count;
  /// Floats, or int32 for an integer cell: a row of columns() each.
  std::byte* sums;
  std::byte* scratch;
};

/// The weights of a cell's gates, side by side. Together they have at least a vector of columns.
class GateMatrix : public Prepared {
 public:
  [[nodiscard]] virtual Index panels() const = 0;
  [[nodiscard]] virtual Index scratch_bytes(Index rows) const = 0;
  /// What all panels need done first, in the scratch.
  virtual void prepare(const GateRows& rows) const = 0;
  /// Without biases, a float cell's products are added to the sums that are there.
  virtual void multiply(const GateRows& rows, Range panels) const = 0;
};

/// `biases` is empty, or has one for each of the `weights`. `input` is the type of the rows.
std::shared_ptr<const GateMatrix> make_gate_matrix(const Lowering& lowering,
                                                   const TensorType& input,
                                                   const std::vector<const Value*>& weights,
                                                   const std::vector<const Value*>& biases,
                                                   ops::InputQuantization hybrid);

}  // namespace neurun::core::cpu
