// Reading and writing at places that only a run can tell: GatherNd, GatherElements, UpdateNd,
// UpdateElements, ScatterNd, SegmentReduce and ReverseSequence.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

bool is_indexed_move(const Graph& graph, const Node& node);
Refusal indexed_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_indexed_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
