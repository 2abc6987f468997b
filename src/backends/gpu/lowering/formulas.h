// What each elementwise operation computes, as an expression.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

struct Formula {
  /// For fmt. {0}, {1} and {2} are the inputs, and {3} is the fault word.
  std::string pattern;
  /// Whether the pattern gives an index into table_of(), and not the result.
  bool is_tabulated = false;
  /// What is wrong if it sets the fault word. Empty if it never does.
  std::string fault{};
};

bool is_elementwise(const Op& op);

/// Nothing if there is none for the node's types.
std::optional<Formula> formula_of(const Graph& graph, const Node& node);

/// The output for every combination of 8-bit inputs, by the operation's own rule.
std::vector<std::byte> table_of(const Graph& graph, const Node& node);

}  // namespace neurun::core::gpu
