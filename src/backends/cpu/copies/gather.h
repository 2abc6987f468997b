#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// A GatherElements that picks within each whole row is one too.
bool is_gather(const Graph& graph, const Node& node);
Refusal gather_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_gather_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
