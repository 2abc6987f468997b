#pragma once

#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

Refusal resize_refusal(const Graph& graph, const Node& node);
std::unique_ptr<Stage> make_resize(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::cpu
