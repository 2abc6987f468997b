// How a graph writes its cache, and so where the tokens can lie.
#pragma once

#include <optional>

#include "decode/ports.h"

namespace neurun::core::decode {

/// The node that makes the present of the past, if nothing else reads the past's data. Else null.
const Node* writer_of(const Graph& graph, Ports::Passed slot);

/// Whether that node writes at a position, and can do so in the past's own memory.
bool writes_in_place(const Graph& graph, Ports::Passed slot);

/// For a graph that was exported for a cache that grows. `slots` are in the order of `ports.cache`.
Addressing best_addressing(const Graph& graph, const Ports& ports,
                           std::span<const CacheSlot> slots);

/// For kPadded: gives the graph a new input, the cache with room for the new tokens at its end,
/// which is written in place of the concatenation.
ValueId write_at_end(Graph& graph, Ports::Passed slot);

}  // namespace neurun::core::decode
