// Cells with one state. Their tensors are float, except that weights may be 8-bit.
#pragma once

#include <cstddef>
#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::ops {

/// The inputs that both start with, for G gates of U units.
struct SingleStateInputs {
  static constexpr std::size_t kWeights = 1;           ///< [G*U,I].
  static constexpr std::size_t kRecurrentWeights = 2;  ///< [G*U,U].
  static constexpr std::size_t kBias = 3;              ///< [G*U]. From here on they are optional.
  static constexpr std::size_t kState = 4;             ///< [batches,U].
};

/// (a sequence, the inputs listed above and below) -> (output, state), with one gate.
struct Rnn {
  static constexpr std::string_view kName = "Rnn";
  static constexpr std::size_t kAuxInput = 5;
  static constexpr std::size_t kAuxWeights = 6;  ///< [U,A].
  static constexpr std::size_t kLengths = 7;

  CellFunction activation = CellActivation::kTanh;
  TimeOrder order{};
  InputQuantization hybrid = InputQuantization::kNone;
  float sum_clip = 0;  ///< Zero for none.

  void fields(auto&& f) const {
    f("activation", activation);
    f("order", order);
    f("hybrid", hybrid);
    if (sum_clip != 0) f("sum_clip", sum_clip);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (a sequence of rank 3, the inputs listed above and below) -> (output, state). The gates are
/// update, reset and candidate.
struct Gru {
  static constexpr std::string_view kName = "Gru";
  static constexpr std::size_t kRecurrentBias = 5;  ///< [3U].
  static constexpr std::size_t kLengths = 6;

  bool every_step = true;  ///< Otherwise the output is [1,batches,U], the last step alone.
  TimeOrder order{};
  /// Whether the reset gate multiplies the candidate's recurrent sum, bias included, or else the
  /// state that goes into it.
  bool resets_sum = true;
  CellFunction activation = CellActivation::kTanh;          ///< Of the candidate.
  CellFunction gate_activation = CellActivation::kSigmoid;  ///< Of the other two.
  float sum_clip = 0;                                       ///< Zero for none.

  void fields(auto&& f) const {
    f("every_step", every_step);
    f("order", order);
    f("resets_sum", resets_sum);
    f("activation", activation);
    f("gate_activation", gate_activation);
    if (sum_clip != 0) f("sum_clip", sum_clip);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
