// The operations that only move elements.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

inline constexpr std::string_view kBadIndex = "an index is out of range";
/// Writes index_at(PARAMETERS, i, extent). For an index out of range it reports a fault, and gives
/// 0.
void add_index_reader(Source& source, const Tensor& indexes, bool counts_back);

bool is_copy(const Op& op);
Refusal copy_refusal(const Graph& graph, const Node& node);

/// False for a Concat or a Split whose parts would not be aligned if they lay inside the whole.
bool copy_takes_pitch(const Graph& graph, const Node& node, const Target& target);

Recipe lower_copy(const Lowering& lowering);

}  // namespace neurun::core::gpu
