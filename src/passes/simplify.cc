#include <array>

#include "graph/dead_code.h"
#include "passes/passes.h"
#include "passes/rules.h"

namespace neurun::core {

void simplify(Graph& graph, const std::shared_ptr<MemoryBudget>& budget) {
  remove_dead_code(graph);
  keep_weights_compressed(graph, budget);
  fold_quantization(graph, budget);
  fold_constants(graph, budget);
  join_list_updates(graph);
  remove_dead_code(graph);
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (!graph.is_output(id) && graph.users(id).empty()) graph.value(id).constant.reset();
  }
}

void rewrite(Graph& graph, ShapeNotes& notes, const RewriteTargets& targets) {
  constexpr std::array kFusions{respell,       fuse_norm, fuse_instance_norm,
                                fuse_function, fuse_rope, fuse_attention};
  constexpr std::array kDecompositions{
      decompose_norm,       decompose_attention, decompose_rope,   decompose_block_weights,
      rewrite_as_layer,     rewrite_as_resize,   rewrite_as_moves, rewrite_as_arithmetic,
      rewrite_as_functions, keep_halves_narrow};
  constexpr std::array kWindows{rewrite_as_plane_convolutions, rewrite_as_pool};
  constexpr std::array kFoldings{fold_into_layer};
  Rewriter rewriter(graph, notes, targets);
  remove_dead_code(graph);
  compute_halves_as_floats(rewriter);
  rewriter.apply(kWindows);
  drop_idle_moves(rewriter);
  cancel_transposes(rewriter);
  rewriter.apply(kFusions);
  // Transposed convolutions are about to be taken apart, and products to become layers.
  rewriter.apply(kFoldings);
  fuse_activations(graph);
  rewriter.apply(kDecompositions);
  rewriter.apply(kFoldings);
  cancel_transposes(rewriter);
  reshape_idle_transposes(rewriter);
  fuse_activations(graph);
  fold_padding(rewriter);
  rewriter.apply(std::array{join_sibling_products, resize_planes});
  share_repeated_work(rewriter);
  fuse_residuals(rewriter);
  remove_dead_code(graph);
}

}  // namespace neurun::core
