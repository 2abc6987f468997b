// Writing into a large tensor, such as a cache, at a place that is data.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

inline constexpr std::string_view kBadStart = "the new tokens do not fit the cache";

/// A WriteTokens or a DynamicUpdateSlice.
bool is_update(const Op& op);

/// Adds the copy from the node's first input to its output, unless they have the same memory.
void carry_over(const Lowering& lowering, const Node& node, Recipe& recipe);

/// For a WriteTokens, writes first_place(PARAMETERS, batch). For one that is out of range it
/// reports a fault, and gives 0.
void add_first_place(Source& source, const Lowering& lowering, const Node& node);
/// An expression for where element `i` of its new tokens goes.
std::string place_of_token(const Lowering& lowering, const Node& node);

Recipe lower_update(const Lowering& lowering);

}  // namespace neurun::core::gpu
