#pragma once

#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

/// For a Pool2D, or a Reduce, which is a pool with one window.
Refusal pool_refusal(const Graph& graph, const Node& node);

/// The layer has at least the narrowest vector's channels.
std::unique_ptr<Stage> make_pool(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::cpu
