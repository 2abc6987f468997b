#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/layers/panels.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {

/// Rows to multiply, and where their sums go.
struct GateRows {
  const std::byte* in;
  Index in_stride;
  Index count;
  /// Floats, or int32 for an integer cell.
  std::byte* sums;
  Index sums_stride;
  std::byte* scratch;
  /// Whether float products are added to the sums that are there, instead of the biases. That
  /// takes a vector of columns.
  bool adds = false;
  /// Every other step starts with the last panel, which the step before has left in the cache.
  bool goes_backwards = false;
};

/// The weights of a cell's gates, side by side. 8-bit ones have at least a vector of columns.
class GateMatrix : public Prepared {
 public:
  [[nodiscard]] virtual Index panels() const = 0;
  [[nodiscard]] virtual Index scratch_bytes(Index rows) const = 0;
  /// What all panels need done first, in the scratch.
  virtual void prepare(const GateRows& rows) const = 0;
  virtual void multiply(const GateRows& rows, Index panel, Range working_on) const = 0;
};

/// The constants of a GateMatrix. There are no biases, or one for each of the weights.
struct GateConstants {
  std::vector<const Value*> weights;
  std::vector<const Value*> biases{};
  ops::InputQuantization hybrid = ops::InputQuantization::kNone;
};

/// A GateMatrix, divided among threads for products with so many rows.
class Gates {
 public:
  /// They fill the widest vector.
  static constexpr Index kFewestColumns = 16;

  /// `input` is the type of the rows. `variant` tells apart the matrices of one node.
  Gates(const Lowering& lowering, Index variant, const TensorType& input,
        const GateConstants& constants, Index rows);

  [[nodiscard]] Index scratch_bytes() const { return matrix_->scratch_bytes(rows_); }
  void multiply(ThreadPool& pool, const GateRows& rows) const;

 private:
  std::shared_ptr<const GateMatrix> matrix_;
  Index rows_;
  Index parts_;
};

/// Those of a node's inputs from `first` to `last`. Null where one is not constant.
std::vector<const Value*> constant_inputs(const Graph& graph, const Node& node, std::size_t first,
                                          std::size_t last);

/// Whether Gates takes the weights of a float cell.
bool suits_float_cell(const Value* weights, ops::InputQuantization hybrid);

}  // namespace neurun::core::cpu
