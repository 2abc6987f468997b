#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// For an Attention. The scores exist only for a few queries at a time, in each thread's cache.
Refusal attention_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_attention_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
