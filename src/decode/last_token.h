#pragma once

#include "graph/graph.h"

namespace neurun::core::decode {

/// Makes `logits`, an output of [1, tokens, vocabulary], that of the last token alone. The nodes
/// that treat each token by itself, and lead nowhere else, then see only that one. If the last node
/// is not such a one, nothing changes. The nodes are left out of running order.
void keep_last_token(Graph& graph, ValueId logits);

}  // namespace neurun::core::decode
