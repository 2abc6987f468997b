// The nodes that run as stages of a pipeline.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

bool is_layer(const Op& op);
Refusal layer_refusal(const Graph& graph, const Node& node);

/// The operand of `add` that the layer before it can add while it stores its result, or kOmitted.
ValueId fusable_addend(const Graph& graph, const Node& layer, const Node& add,
                       const KernelSets& kernels, Preparations& preparations);

/// For a group of layers and elementwise nodes, each reading the one before.
std::unique_ptr<const Kernel> make_layers_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
