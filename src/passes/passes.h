// Rewrites that help every backend. Each keeps ascending node ids a running order.
#pragma once

#include <memory>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

/// `size` bytes that `fill` makes of a constant. The same source and recipe give the same bytes
/// again, so that every plan of a model sees the same weights.
using DeriveConstant =
    FunctionRef<SharedBytes(const SharedBytes& source, std::string recipe, std::size_t size,
                            FunctionRef<void(std::byte*)> fill)>;

/// The rewrites that hold for any input shapes. They run once per model.
void simplify(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// The rewrites that need concrete, checked shapes. They run once per plan.
void simplify_concrete(Graph& graph, DeriveConstant derive);

/// Computes the nodes whose inputs are all constants, unless that would take far more memory.
void fold_constants(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// Removes the nodes that neither an output nor any state depends on, and frees unused constants.
void remove_dead_code(Graph& graph);

/// Moves zero padding of an image into the windows that read it.
void fold_padding(Graph& graph);

/// Lets transposes that undo each other meet and vanish, and makes a reshape of one that moves
/// nothing.
void cancel_transposes(Graph& graph);

/// Rewrites operations as the ones that backends tune: transposed convolutions and products with a
/// constant as layers, block moves as transposes, and normalizations as reductions and arithmetic.
void decompose(Graph& graph, DeriveConstant derive);

/// Moves a clamp into the operation before it.
void fuse_activations(Graph& graph);

}  // namespace neurun::core
