// Casts, and arithmetic on plain integers and bools.
#pragma once

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

/// Nothing unless the node is such work, and there is a loop for it.
std::optional<ElementwiseStep> exact_step(const Graph& graph, const Node& node);

}  // namespace neurun::core::cpu
