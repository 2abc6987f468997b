#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "ops/math/reduce.h"
#include "ops/support/window.h"

namespace neurun::core::ops {

/// (input, initial value): folds each window along one axis into the initial value, in the stored
/// type. Padding takes no part. A window of several axes is one of these for each.
struct SlidingReduce {
  static constexpr std::string_view kName = "SlidingReduce";
  ReduceKind kind = ReduceKind::kSum;
  std::int32_t axis = 0;
  std::int32_t taps = 1;
  WindowAxis window{};

  void fields(auto&& f) const {
    f("kind", kind);
    f("axis", axis);
    f("taps", taps);
    f("window", window);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
