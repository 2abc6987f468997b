// Forms of a graph for people to read. They are no storage format.
#pragma once

#include <string>

#include "graph/model.h"

namespace neurun::core {

/// A line for each input, constant, node and output.
std::string to_text(const Graph& graph);
std::string to_text(const Model& model);

/// Graphviz, with a cluster for each graph. Constants are drawn only if asked for.
std::string to_dot(const Model& model, bool with_constants = false);

}  // namespace neurun::core
