#pragma once

#include <memory>
#include <optional>

#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

/// Whether the operation makes plain weights of a compact form that files store.
bool decodes_weights(const Op& op);

/// The output of a node whose inputs are constants, as bytes that are computed only when they are
/// read, and a few rows at a time if the operation allows. Nothing if it is better computed now.
std::optional<SharedBytes> fold_lazily(const Graph& graph, const Node& node, const TensorType& type,
                                       const std::shared_ptr<MemoryBudget>& budget);

}  // namespace neurun::core
