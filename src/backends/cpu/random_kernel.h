#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal random_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_random_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
