#pragma once

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// The layers and elementwise nodes from `first` on that gain from running as one kernel. Each
/// reads the one before, which nothing else reads.
Group group_chain(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free,
                  const KernelSets& kernels, Preparations& preparations);

/// The nodes of the one elementwise step that reads a value. Empty unless there is one, and free.
std::vector<NodeId> step_after(const Graph& graph, ValueId value,
                               FunctionRef<bool(NodeId)> is_free);

}  // namespace neurun::core::cpu
