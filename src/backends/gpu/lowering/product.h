#pragma once

#include "backends/gpu/lowering/layer.h"

namespace neurun::core::gpu {

/// A group that starts with `layer`, as the fastest tiled matrix product that the tuner finds.
Recipe lower_product(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::gpu
