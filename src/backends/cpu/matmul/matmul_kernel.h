#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// For a BatchMatMul, whose right side is packed anew in each run.
Refusal matmul_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_matmul_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
