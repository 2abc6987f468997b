#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "ops/context.h"

namespace neurun::core::ops {

/// The only node of a graph that could not be imported, so that the model's other graphs can run.
/// It takes the graph's inputs and stands for its outputs.
struct Unsupported {
  static constexpr std::string_view kName = "Unsupported";
  static constexpr bool kStateful = true;
  std::string reason;

  void fields(auto&& f) const { f("reason", reason); }
  /// Fails only in a run, so that the model can be compiled.
  void infer(InferContext& context) const {
    (void)context.resources();
    refuse();
  }
  void eval(const EvalContext& /*context*/) const { refuse(); }
  [[noreturn]] void refuse() const { fail(ErrorCode::kUnsupported, "{}", reason); }
};

}  // namespace neurun::core::ops
