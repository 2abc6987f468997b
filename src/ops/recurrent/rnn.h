// Cells with one state. Their tensors are float, except that weights may be int8.
#pragma once

#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::ops {

/// (input, weights [U,I], recurrent weights [U,U], bias [U], state [batches,U], second input, its
/// weights [U,A]) -> (output, state). The last two inputs are optional.
struct Rnn {
  static constexpr std::string_view kName = "Rnn";
  CellActivation activation = CellActivation::kTanh;
  TimeOrder order{};
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("activation", activation);
    f("order", order);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [steps,batches,I], weights [3U,I], recurrent weights [3U,U], bias [3U], state
/// [batches,U], recurrent bias [3U]) -> (output, state). The gates are update, reset and candidate;
/// the reset gate multiplies the recurrent sum, bias included. The biases are optional.
struct Gru {
  static constexpr std::string_view kName = "Gru";
  bool every_step = true;  ///< Otherwise the output is [1,batches,U], the last step alone.

  void fields(auto&& f) const { f("every_step", every_step); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
