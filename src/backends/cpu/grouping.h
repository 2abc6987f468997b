#pragma once

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// The layers and elementwise nodes from `first` on that gain from running as one kernel. Each
/// reads the one before, which nothing else reads.
Group group_chain(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free,
                  const KernelSets& kernels, Preparations& preparations);

}  // namespace neurun::core::cpu
