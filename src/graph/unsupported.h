// Graphs that could not be imported, in a model whose other graphs can run.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"

namespace neurun::core {

/// Replaces all the nodes by one ops::Unsupported. The values stay, for tools to list.
void mark_unsupported(Graph& graph, std::string reason);

/// Empty unless the graph is marked.
std::string_view why_unsupported(const Graph& graph);
/// Throws that reason, if there is one.
void require_supported(const Graph& graph);

}  // namespace neurun::core
