// The operations that only move elements.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

bool is_copy(const Op& op);
Refusal copy_refusal(const Graph& graph, const Node& node);

/// False for a Concat or a Split whose parts would not be aligned if they lay inside the whole.
bool copy_takes_pitch(const Graph& graph, const Node& node, const Target& target);

Recipe lower_copy(const Lowering& lowering);

}  // namespace neurun::core::gpu
