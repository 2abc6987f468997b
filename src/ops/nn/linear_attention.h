#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (queries [B,T,Hq,K], keys [B,T,Hk,K], values [B,T,H,V], state [B,H,K,V], decays [B,T,H,K or 1],
/// rates [B,T,H or 1]) -> ([B,T,max(Hq,H),V], the last state, perhaps all states [B,T,H,K,V]).
///
/// For each token, the state's rows are multiplied by exp(decay). It then gains key x value, or
/// with rates key x (rate * (value - key . state)), and the result is scale * query . state.
/// Neighbouring heads share those of a tensor that has fewer. The last three inputs may be omitted.
struct LinearAttention {
  static constexpr std::string_view kName = "LinearAttention";
  float scale = 0;  ///< Zero for 1 / sqrt(K).

  void fields(auto&& f) const { f("scale", scale); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
