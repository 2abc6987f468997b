#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "ops/nn/convolution.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::ops {

/// (input [B,I], feature weights [F,I], time weights [F,M], bias [F/rank], state [B,F*M]) ->
/// (output [B,F/rank], state). Each filter remembers its last M features, oldest first, and weighs
/// them; a unit sums `rank` filters. The bias is optional. The types are one of
///   float    all float, except that weights may be int8;
///   integer  int8 input, feature weights and output; int16 or int8 time weights and state; an
///            int32 bias. The output's range stands for the activation.
struct Svdf {
  static constexpr std::string_view kName = "Svdf";
  std::int32_t rank = 1;
  CellActivation activation = CellActivation::kNone;
  /// Between steps, each filter's oldest feature is dropped already and its last place holds zero.
  bool state_has_gap = false;
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("rank", rank);
    f("activation", activation);
    f("state_has_gap", state_has_gap);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
