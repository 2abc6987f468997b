// Rotary position embeddings.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

Refusal rope_refusal(const Graph& graph, const Node& node);

/// Writes `name(PARAMETERS, index, values)`, for `width` elements in one row of the node's output.
void add_rope(Source& source, const Lowering& lowering, const Node& node, std::string_view name,
              Index width);

Recipe lower_rope(const Lowering& lowering);

}  // namespace neurun::core::gpu
