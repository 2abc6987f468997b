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

}  // namespace neurun::test::graphs
