// Rewrites that help every backend. Each keeps ascending node ids a running order.
#pragma once

#include <memory>

#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

/// The rewrites that hold for any input shapes. They run once per model.
void simplify(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// The rewrites that need concrete, checked shapes. They run once per plan.
void simplify_concrete(Graph& graph);

/// Computes the nodes whose inputs are all constants, unless that would take far more memory.
void fold_constants(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// Removes the nodes that neither an output nor any state depends on, and frees unused constants.
void remove_dead_code(Graph& graph);

/// Moves zero padding of an image into the windows that read it.
void fold_padding(Graph& graph);

/// Moves a clamp into the operation before it.
void fuse_activations(Graph& graph);

}  // namespace neurun::core
