#include "passes/passes.h"

namespace neurun::core {

void simplify(Graph& graph, const std::shared_ptr<MemoryBudget>& budget) {
  remove_dead_code(graph);
  fold_constants(graph, budget);
  remove_dead_code(graph);
}

void simplify_concrete(Graph& graph, DeriveConstant derive) {
  remove_dead_code(graph);
  decompose(graph, derive);
  cancel_transposes(graph);
  fuse_activations(graph);
  fold_padding(graph);
  remove_dead_code(graph);
}

}  // namespace neurun::core
