// Constant weights in the orders that the tiled products read.
#pragma once

#include "backends/gpu/lowering/layer.h"
#include "backends/gpu/lowering/tiling.h"

namespace neurun::core::gpu {

/// What makes a zero point of an 8-bit type that of int8.
constexpr int signed_zero_point(DType dtype, int zero_point) {
  return dtype == DType::kUInt8 ? zero_point - 128 : zero_point;
}

/// Weights for products of bytes become signed, and the others are stored as the layer's input is.
Argument packed_weights(const Lowering& lowering, const Layer& layer, const Tiling& tiling);

/// The bias of an 8-bit layer, with the terms of the zero points that depend on no input.
Tensor compensated_bias(const Lowering& lowering, const Layer& layer);
/// Of each output's weights, less their zero point.
Tensor column_sums(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::gpu
