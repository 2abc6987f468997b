// Products and look-ups of weights that stay in blocks of 2, 4 or 8 bits.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

bool is_block_operation(const Op& op);
Refusal block_refusal(const Graph& graph, const Node& node, const Target& target);

/// Whether a product can apply that norm as it reads its input.
bool can_normalize_first(const Graph& graph, const Node& norm, const Node& product);
/// Whether one kernel can compute both, as for a gate and what it lets through.
bool are_twin_products(const Graph& graph, const Node& first, const Node& second);

Recipe lower_blocks(const Lowering& lowering);

}  // namespace neurun::core::gpu
