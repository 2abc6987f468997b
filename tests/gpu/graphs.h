// Random graphs, a kind for each family of kernels. Each returns its outputs.
#pragma once

#include <vector>

#include "support/random_graph.h"

namespace neurun::test::graphs {

using Outputs = std::vector<core::ValueId>;

/// Large enough for the tiled kernels.
Outputs convolution(RandomGraph& g);
Outputs deep_layer(RandomGraph& g);
Outputs block(RandomGraph& g);
Outputs matrices(RandomGraph& g);

/// Grouped, transposed, or with weights that are inputs.
Outputs unusual_layer(RandomGraph& g);
Outputs depthwise(RandomGraph& g);
Outputs pool_or_resize(RandomGraph& g);
Outputs along_lines(RandomGraph& g);
/// One of each kind.
Outputs normalization(RandomGraph& g);
Outputs elementwise(RandomGraph& g);
Outputs conversions(RandomGraph& g);
Outputs integers(RandomGraph& g);
Outputs copy(RandomGraph& g);
/// Whose values lie inside those that join and split them.
Outputs branches(RandomGraph& g);

/// These are for float32 alone.
Outputs attention(RandomGraph& g);
Outputs rope(RandomGraph& g);
/// With rotary embeddings, and a cache that it writes.
Outputs cached_attention(RandomGraph& g);
Outputs update(RandomGraph& g);
Outputs block_product(RandomGraph& g);
Outputs hybrid_block_product(RandomGraph& g);
/// A norm, two products and a gate.
Outputs gated_blocks(RandomGraph& g);
Outputs block_lookup(RandomGraph& g);
/// As ONNX writes dynamic int8, and as TensorFlow Lite does.
Outputs dynamic_layer(RandomGraph& g);
Outputs hybrid_layer(RandomGraph& g);

}  // namespace neurun::test::graphs
