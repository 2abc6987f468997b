#pragma once

#include <memory>

#include "NeuralNetworks.h"
#include "graph/graph.h"

namespace neurun::bench {

using NnapiModel = std::unique_ptr<ANeuralNetworksModel, void (*)(ANeuralNetworksModel*)>;

/// Throws unless `result` is NO_ERROR.
void check(int result);

/// Describes a graph to NNAPI call by call, as a client would. It knows the operations of
/// MobileNets. The model refers to the graph's weights.
NnapiModel replay(const core::Graph& graph);

}  // namespace neurun::bench
