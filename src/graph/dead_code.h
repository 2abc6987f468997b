#pragma once

#include "graph/graph.h"

namespace neurun::core {

/// Removes the nodes that neither an output nor any state depends on.
void remove_dead_code(Graph& graph);

}  // namespace neurun::core
