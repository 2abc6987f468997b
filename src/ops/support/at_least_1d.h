#pragma once

#include <algorithm>
#include <string_view>

#include "ops/context.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {

/// (input). A scalar gets the shape [1]; any other tensor stays as it is.
struct AtLeast1D {
  static constexpr std::string_view kName = "AtLeast1D";
  static constexpr bool kKeepsBytes = true;

  static void infer(InferContext& context) {
    context.expect_inputs(1);
    context.expect_outputs(1);
    expect_output_like(context, 0);
    context.set_shape(0, context.shape(0).rank() == 0 ? Shape{1} : context.shape(0));
  }
  static void eval(const EvalContext& context) {
    std::ranges::copy(context.input(0).bytes(), context.output().data());
  }
};

}  // namespace neurun::core::ops
