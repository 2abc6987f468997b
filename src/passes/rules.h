// The parts of simplify() and rewrite().
#pragma once

#include "passes/rewriter.h"

namespace neurun::core {

/// Converters write `list[i] = item` as Concat(list[:i], item, list[i+1:]). The slices' shapes
/// depend on i, which would cut a loop's body into segments and need new plans in every turn. This
/// makes one node of them, whose shape is known. An index outside the list is an error.
void join_list_updates(Graph& graph);

/// Writes the detours that converters take as the next rules expect them.
bool respell(Rewriter& rewriter, const Node& node);

// Rules that find one float32 operation in the arithmetic that converters write for it.
bool fuse_norm(Rewriter& rewriter, const Node& node);
bool fuse_instance_norm(Rewriter& rewriter, const Node& node);
bool fuse_function(Rewriter& rewriter, const Node& node);
bool fuse_rope(Rewriter& rewriter, const Node& node);
bool fuse_attention(Rewriter& rewriter, const Node& node);

/// Moves a sum or a product with a constant into the weights and the bias of the layer before it.
bool fold_into_layer(Rewriter& rewriter, const Node& node);

/// Makes one product, and slices of it, of the block products that read one input.
bool join_sibling_products(Rewriter& rewriter, const Node& node);

// Rules that take such an operation apart, for a backend that refuses it.
bool decompose_norm(Rewriter& rewriter, const Node& node);
bool decompose_attention(Rewriter& rewriter, const Node& node);
bool decompose_rope(Rewriter& rewriter, const Node& node);
bool decompose_block_weights(Rewriter& rewriter, const Node& node);

// Rules that write an operation as the ones that every backend tunes.
bool rewrite_as_layer(Rewriter& rewriter, const Node& node);
bool rewrite_as_resize(Rewriter& rewriter, const Node& node);
bool rewrite_as_moves(Rewriter& rewriter, const Node& node);
bool rewrite_as_arithmetic(Rewriter& rewriter, const Node& node);
bool rewrite_as_functions(Rewriter& rewriter, const Node& node);

// The same, but before the fusions, which then see the results.
bool rewrite_as_plane_convolutions(Rewriter& rewriter, const Node& node);
bool rewrite_as_pool(Rewriter& rewriter, const Node& node);

/// Where a backend refuses float16 arithmetic, it is done in float32, and so are the moves between.
void compute_halves_as_floats(Rewriter& rewriter);
/// What only moves or compares widened float16 values gets those themselves.
bool keep_halves_narrow(Rewriter& rewriter, const Node& node);

/// Drops the slices, pads and the like that change nothing, so that their neighbours can fuse.
void drop_idle_moves(Rewriter& rewriter);

/// Lets transposes that undo each other meet and vanish.
void cancel_transposes(Rewriter& rewriter);
/// Drops a pair of them around a resize that only copies, which it can do plane by plane.
bool resize_planes(Rewriter& rewriter, const Node& node);
/// Makes a reshape of each transpose that moves nothing.
void reshape_idle_transposes(Rewriter& rewriter);

/// Joins each norm with the sum that it reads, for a backend that takes that.
void fuse_residuals(Rewriter& rewriter);

/// Computes once what many nodes compute alike. It leaves the others as dead code.
void share_repeated_work(Rewriter& rewriter);

/// Moves a clamp into the operation before it.
void fuse_activations(Graph& graph);

/// Moves zero padding of an image into the windows that read it.
void fold_padding(Rewriter& rewriter);

}  // namespace neurun::core
