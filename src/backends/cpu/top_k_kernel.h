#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal top_k_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_top_k_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
