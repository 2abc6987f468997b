// Pooling and bilinear resizing.
#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

bool is_image_operation(const Op& op);
Refusal image_refusal(const Graph& graph, const Node& node);
Recipe lower_image_operation(const Lowering& lowering);

}  // namespace neurun::core::gpu
