// Element types for the values whose front end declared none.
#pragma once

#include "graph/model.h"

namespace neurun::core {

/// Types every such value that a node computes, or that a graph is called with. It needs no shape
/// and no data. The nodes are in running order; whether they are valid is checked later.
void infer_types(Model& model);

/// The same for one operation's outputs that have no type yet. Their shapes mean nothing.
void infer_types(const Op& op, std::vector<KnownInput> inputs,
                 std::span<std::optional<TensorType>> outputs);

}  // namespace neurun::core
