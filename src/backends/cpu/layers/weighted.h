// What convolutions, depthwise convolutions and fully connected layers have in common.
#pragma once

#include <vector>

#include "backends/cpu/layers/stage.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {

struct WeightedLayer {
  WeightedLayer(const Graph& graph, const Node& node);

  const TensorType& in;
  const TensorType& out;
  const Value& weights;
  /// Null if there is none.
  const Value* bias;
  Clamp clamp;
  ops::InputQuantization hybrid;
  Index channels;  ///< Of the output.
  /// Products in each output.
  Index depth;
  /// Of a grouped Conv2D; else 1.
  Index groups;

  /// Whether 8-bit weights meet a float or an int16 input.
  [[nodiscard]] bool is_wide() const { return is_8_bit(weights.type.dtype) && !is_8_bit(in.dtype); }

  /// With zeros up to `size`.
  [[nodiscard]] std::vector<float> float_biases(Index size) const;
  [[nodiscard]] std::vector<std::int32_t> integer_biases(Index size) const;
  /// What turns a channel's sum into steps of the output.
  [[nodiscard]] float rescale(Index channel) const;
  /// A bound on the magnitude of a channel's sum.
  [[nodiscard]] double largest_sum(Index channel) const;
};

/// Of 8-bit weights less their zero point.
struct WeightSpread {
  std::int32_t sum = 0;
  std::int32_t sum_of_sizes = 0;
  std::int32_t largest = 0;  ///< In magnitude.
};

/// For one output channel of a Conv2D, with fewer than 2^23 weights.
WeightSpread spread_of(const WeightedLayer& layer, Index channel);

bool is_weighted(const Op& op);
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
