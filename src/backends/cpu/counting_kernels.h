// Running sums, ranges, and the coordinates of the elements that are not zero.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

bool is_counting(const Graph& graph, const Node& node);
Refusal counting_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_counting_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
