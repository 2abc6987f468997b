#pragma once

#include "graph/model.h"

namespace neurun::core {

/// Checks a model's structure and sorts each graph's nodes into running order, which is the given
/// order if that can run. Gives undeclared values their element types. Refuses malformed types and
/// constants, dangling and twice-defined values, cycles, control flow that does not fit its graphs,
/// recursion and too deep a nesting.
void verify_structure(Model& model);

/// Checks arity, types and shapes by inference from the declared inputs, as far as those are
/// concrete. Planning checks the rest. The graph has passed verify_structure().
void verify_shapes(const Graph& graph);

/// verify_structure(), then verify_shapes() of the main graph.
void verify(Model& model);

}  // namespace neurun::core
