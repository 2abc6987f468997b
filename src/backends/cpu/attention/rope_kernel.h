#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal rope_refusal(const Graph& graph, const Node& node);
/// Its output may be its input.
std::unique_ptr<const Kernel> make_rope_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
