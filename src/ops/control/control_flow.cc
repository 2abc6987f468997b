#include "ops/control/control_flow.h"

#include "base/error.h"

namespace neurun::core::ops {

void RunByExecutor::infer(InferContext& /*context*/) { throw NeedsData{}; }

void RunByExecutor::eval(const EvalContext& /*context*/) {
  fail(ErrorCode::kUnsupported, "control flow runs only in an execution");
}

std::vector<std::uint32_t> child_graphs(const Op& op) {
  if (const auto* branch = op.as<If>()) return {branch->then_graph, branch->else_graph};
  if (const auto* choice = op.as<Switch>()) return choice->graphs;
  if (const auto* loop = op.as<While>()) return {loop->condition_graph, loop->body_graph};
  if (const auto* loop = op.as<Loop>()) return {loop->body_graph};
  if (const auto* call = op.as<Call>()) return {call->graph};
  return {};
}

}  // namespace neurun::core::ops
