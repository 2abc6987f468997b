#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// For a LayerNorm, an RmsNorm or a NormOfSum.
Refusal norm_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_norm_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
