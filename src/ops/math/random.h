// Random numbers from the Philox4x32-10 stream that two seeds name, as TensorFlow draws them. These
// operations are pure. Their inputs start with (integer seeds [2], int64 position in the stream,
// which is zero if omitted), and their last output is the position for the next draw.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (seeds, position, shape) -> (float32 values, position).
struct Random {
  static constexpr std::string_view kName = "Random";
  bool normal = false;  ///< The standard normal distribution, or else uniform in [0, 1).

  void fields(auto&& f) const { f("normal", normal); }
  static void infer(InferContext& context);
  void eval(const EvalContext& context) const;
};

/// (seeds, position, logits [B,C], count) -> (int32 or int64 classes [B,count], position). A class
/// whose logit is not finite is never drawn; a row with no other gives C.
struct Multinomial {
  static constexpr std::string_view kName = "Multinomial";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
