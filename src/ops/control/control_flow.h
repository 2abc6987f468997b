// Operations that run other graphs of the model. The executor runs them between plans, so their
// bodies use the fast backends and their outputs can take any shape.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/op.h"

namespace neurun::core::ops {

/// Neither method is of use without the executor: infer() throws NeedsData, and eval() fails.
struct RunByExecutor {
  static constexpr bool kStateful = true;
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (condition, arguments...): runs one of two graphs on the arguments.
struct If : RunByExecutor {
  static constexpr std::string_view kName = "If";
  std::uint32_t then_graph = 0;
  std::uint32_t else_graph = 0;

  [[nodiscard]] std::uint32_t graph_for(bool holds) const {
    return holds ? then_graph : else_graph;
  }
  void fields(auto&& f) const {
    f("then", then_graph);
    f("else", else_graph);
  }
};

/// (int32 index, arguments...): runs one of several graphs on the arguments. An index out of range
/// means the last.
struct Switch : RunByExecutor {
  static constexpr std::string_view kName = "Switch";
  std::vector<std::uint32_t> graphs;

  [[nodiscard]] std::uint32_t graph_for(std::int32_t index) const {
    return index >= 0 && index < std::ssize(graphs) ? graphs[index] : graphs.back();
  }
  void fields(auto&& f) const { f("graphs", graphs); }
};

/// (arguments...). Both graphs take all the arguments. The body's outputs replace the first
/// arguments, and the rest stay as they are. The node's outputs are the first arguments at the end.
struct While : RunByExecutor {
  static constexpr std::string_view kName = "While";
  std::uint32_t condition_graph = 0;
  std::uint32_t body_graph = 0;

  void fields(auto&& f) const {
    f("condition", condition_graph);
    f("body", body_graph);
  }
};

/// (condition, other carried values..., int64 most turns, other arguments...) -> (the last carried
/// values but the condition, stacks...). The body takes all of those, with the turn's number for
/// the most turns. It gives the next carried values, and then an item for each stack.
struct Loop : RunByExecutor {
  static constexpr std::string_view kName = "Loop";
  std::uint32_t body_graph = 0;
  /// With the condition.
  std::uint32_t carried = 1;

  void fields(auto&& f) const {
    f("body", body_graph);
    f("carried", carried);
  }
};

/// (arguments...): runs a graph. With `once`, which takes no arguments and gives no results, it
/// does so only the first time in an execution's life, or after its state is reset.
struct Call : RunByExecutor {
  static constexpr std::string_view kName = "Call";
  std::uint32_t graph = 0;
  bool once = false;
  /// Whether the graph is only a formula, which may take the call's place.
  bool may_inline = false;

  void fields(auto&& f) const {
    f("graph", graph);
    f("once", once);
    if (may_inline) f("may_inline", may_inline);
  }
};

/// The graphs that `op` runs; none for an ordinary operation.
std::vector<std::uint32_t> child_graphs(const Op& op);

inline bool is_control_flow(const Op& op) {
  return op.is<If>() || op.is<Switch>() || op.is<While>() || op.is<Loop>() || op.is<Call>();
}

}  // namespace neurun::core::ops
