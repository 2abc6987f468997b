// Bilinear GridSample of float32 images.
#pragma once

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal grid_sample_refusal(const Graph& graph, const Node& node);

std::unique_ptr<const Kernel> make_grid_sample_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
