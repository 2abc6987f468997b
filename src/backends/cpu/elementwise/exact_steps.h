// Casts, and arithmetic on stored integers and bools.
#pragma once

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

bool has_exact_step(const Graph& graph, const Node& node);
ElementwiseStep make_exact_step(const Graph& graph, const Node& node, const simd::Kernels& kernels);

/// Whether the node divides integers by what could be zero. A loop cannot report that, so such a
/// node joins no chain, and its kernel looks at the divisors first.
bool needs_divisor_check(const Graph& graph, const Node& node);

}  // namespace neurun::core::cpu
