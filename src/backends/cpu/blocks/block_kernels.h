// BlockMatMul and BlockGather.
#pragma once

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal block_product_refusal(const Graph& graph, const Node& node);
/// For the nodes of a BlockGroup.
std::unique_ptr<const Kernel> make_block_product_kernel(const Lowering& lowering);

Refusal block_gather_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_block_gather_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
