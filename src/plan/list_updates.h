#pragma once

#include "graph/graph.h"

namespace neurun::core {

/// Converters write `list[i] = item` as Concat(list[:i], item, list[i+1:]). The slices' shapes
/// depend on i, which would cut a loop's body into segments and need new plans in every turn. This
/// makes one node of them, whose shape is known. An index outside the list is an error.
void join_list_updates(Graph& graph);

}  // namespace neurun::core
