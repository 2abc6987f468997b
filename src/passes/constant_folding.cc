#include <algorithm>

#include "base/error.h"
#include "graph/inference.h"
#include "passes/lazy_constants.h"
#include "passes/passes.h"

namespace neurun::core {
namespace {

/// Widening weights is worth its memory. Tiling or broadcasting them is not.
bool grows_modestly(std::span<const KnownInput> inputs, std::span<const TensorType> outputs) {
  constexpr std::size_t kMostGrowth = 4;
  std::size_t allowed = std::size_t{1} << 20U;
  for (const KnownInput& input : inputs) {
    if (input.type != nullptr) allowed += kMostGrowth * input.type->bytes();
  }
  std::size_t needed = 0;
  for (const TensorType& output : outputs) needed += output.bytes();
  return needed <= allowed;
}

void compute_outputs(Graph& graph, NodeId id, const std::shared_ptr<MemoryBudget>& budget) {
  const Node& node = graph.node(id);
  const auto is_constant = [&](ValueId in) { return in == kOmitted || graph.value(in).constant; };
  if (node.op.is_stateful() || !std::all_of(node.inputs.begin(), node.inputs.end(), is_constant)) {
    return;
  }
  const std::vector<KnownInput> inputs = known_inputs(graph, node);
  std::vector<TensorType> types = infer_outputs(graph, node, inputs);
  if (!decodes_weights(node.op) && !grows_modestly(inputs, types)) return;
  std::optional<SharedBytes> lazy =
      types.size() == 1 ? fold_lazily(graph, node, types[0], budget) : std::nullopt;
  std::vector<SharedBytes> results =
      lazy ? std::vector{*std::move(lazy)} : evaluate(node, inputs, types, budget);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value& value = graph.value(node.outputs[i]);
    value.type = std::move(types[i]);
    value.constant = std::move(results[i]);
  }
}

/// The node stays.
void try_computing(Graph& graph, NodeId id, const std::shared_ptr<MemoryBudget>& budget) {
  try {
    compute_outputs(graph, id, budget);
  } catch (const Error& error) {
    // The node may stand in a branch that never runs. If it does run, it fails then.
    if (error.code() != ErrorCode::kInvalidModel) throw;
  }
}

void remove_if_computed(Graph& graph, NodeId id) {
  const std::vector<ValueId>& outputs = graph.node(id).outputs;
  if (graph.is_live(id) && !outputs.empty() && graph.value(outputs[0]).constant) {
    graph.remove_node(id);
  }
}

}  // namespace

void fold_node(Graph& graph, NodeId id, const std::shared_ptr<MemoryBudget>& budget) {
  try_computing(graph, id, budget);
  remove_if_computed(graph, id);
}

void fold_constants(Graph& graph, const std::shared_ptr<MemoryBudget>& budget,
                    Dequantizing dequantizing) {
  for (const NodeId id : graph.node_ids()) {
    if (dequantizing == Dequantizing::kLeft && dequantizes_bytes(graph, graph.node(id))) continue;
    try_computing(graph, id, budget);
  }
  // Last to first, which keeps the use lists' upkeep linear.
  for (NodeId id = graph.node_limit(); id-- > 0;) remove_if_computed(graph, id);
}

}  // namespace neurun::core
