// Int16 arithmetic, conversion and clamping, which round in fixed point.
#pragma once

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

bool has_int16_step(const Graph& graph, const Node& node);
ElementwiseStep make_int16_step(const Graph& graph, const Node& node, const simd::Kernels& kernels);

}  // namespace neurun::core::cpu
