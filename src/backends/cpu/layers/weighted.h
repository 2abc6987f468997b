// The stages for convolutions, depthwise convolutions and fully connected layers.
#pragma once

#include "backends/cpu/layers/stage.h"
#include "device/weighted_layer.h"

namespace neurun::core::cpu {

/// Of 8-bit weights less their zero point.
struct WeightSpread {
  std::int32_t sum = 0;
  std::int32_t sum_of_sizes = 0;
  std::int32_t largest = 0;  ///< In magnitude.
};

/// For one output channel of a Conv2D, with fewer than 2^23 weights.
WeightSpread spread_of(const WeightedLayer& layer, Index channel);

Refusal weighted_refusal(const Graph& graph, const Node& node);

/// A float tensor that a convolution adds to its result before the clamp.
struct Addend {
  std::size_t port;
  Index pitch;
  Clamp clamp;
};

/// Stages for a Conv2D or a FullyConnected. An addend needs at least a vector of channels.
std::unique_ptr<Stage> make_float_convolution(const Lowering& lowering, const Layer& layer,
                                              std::optional<Addend> addend);
std::unique_ptr<Stage> make_integer_convolution(const Lowering& lowering, const Layer& layer);

std::unique_ptr<Stage> make_wide_convolution(const Lowering& lowering, const Layer& layer);

/// Null if the direct form is as fast.
const simd::WinogradKernels* choose_winograd(const Graph& graph, const Node& node,
                                             const KernelSets& kernels);
std::unique_ptr<Stage> make_winograd_convolution(const Lowering& lowering, const Layer& layer,
                                                 const simd::WinogradKernels& winograd);

std::unique_ptr<Stage> make_int16_depthwise(const Lowering& lowering, const Layer& layer);

/// Null unless dot-product instructions suit the layer.
std::unique_ptr<Stage> make_dot_depthwise(const Lowering& lowering, const Layer& layer);

/// The layer has as many input channels as output channels, and at least the narrowest vector's.
/// Those past the node's own are padding.
std::unique_ptr<Stage> make_depthwise(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::cpu
