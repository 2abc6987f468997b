// Running one node's infer() and eval() outside of any plan.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace neurun::core {

class MemoryBudget;

inline KnownInput known_input(const Value& value) {
  return {&value.type, nullptr, value.constant.has_value(),
          value.constant ? &*value.constant : nullptr};
}

/// A node's inputs as the graph has them: the types, and the data of constants.
std::vector<KnownInput> known_inputs(const Graph& graph, const Node& node);

/// The concrete types of a node's outputs. Errors name the node and its inputs' types, and
/// NeedsData passes through.
std::vector<TensorType> infer_outputs(const Graph& graph, const Node& node,
                                      std::span<const KnownInput> inputs,
                                      const Resources* resources = nullptr);

/// Whether the node's outputs follow from what is known of its inputs.
bool can_evaluate(const Node& node, std::span<const KnownInput> inputs);

/// The outputs of a node for which can_evaluate() holds.
std::vector<SharedBytes> evaluate(const Node& node, std::span<const KnownInput> inputs,
                                  std::span<const TensorType> outputs,
                                  const std::shared_ptr<MemoryBudget>& budget);

}  // namespace neurun::core
