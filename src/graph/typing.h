// Element types for the values whose front end declared none.
#pragma once

#include "graph/model.h"

namespace neurun::core {

/// Types every such value that a node computes, or that a graph is called with. It needs no shape
/// and no data. The nodes are in running order; whether they are valid is checked later.
void infer_types(Model& model);

}  // namespace neurun::core
