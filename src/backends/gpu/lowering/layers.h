// Groups that start with a layer.
#pragma once

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/layer.h"

namespace neurun::core::gpu {

/// Whether `next` is a depthwise convolution that can run on the tiles of `first`.
bool can_form_block(const Graph& graph, const Node& first, const Node& next);

Launch launch_depthwise(const Lowering& lowering, const Layer& layer, const LayerEnds& ends,
                        const Tensor& input, const Epilogue& epilogue);

Recipe lower_layers(const Lowering& lowering);

}  // namespace neurun::core::gpu
