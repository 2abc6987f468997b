// MaxPoolWithArgmax and MaxUnpool.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal unpooling_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_unpooling_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
