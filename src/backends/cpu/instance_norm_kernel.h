// InstanceNorm in float32.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal instance_norm_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_instance_norm_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
