// The stages for convolutions, depthwise convolutions and fully connected layers.
#pragma once

#include "backends/cpu/layers/half_panels.h"
#include "backends/cpu/layers/stage.h"
#include "device/weighted_layer.h"

namespace neurun::core::cpu {

/// Of 8-bit weights less their zero point.
struct WeightSpread {
  std::int32_t sum = 0;
  std::int32_t sum_of_sizes = 0;
  std::int32_t largest = 0;  ///< In magnitude.
};

/// Those of each output channel of a Conv2D with fewer than 2^23 weights in each.
struct WeightSpreads final : Prepared {
  static constexpr bool kIsSmall = true;

  static std::shared_ptr<const WeightSpreads> of(const Graph& graph, const WeightedLayer& layer,
                                                 Preparations& preparations);

  std::shared_ptr<const Packed> by_channel;
  Index largest = 0;
  /// The most that one channel's weights of one sign add up to, in magnitude.
  Index largest_of_one_sign = 0;
};

/// A layer's packed weights, and the numbers that go with each channel. Each stage fills in what
/// its loops read.
struct LayerWeights final : Prepared {
  /// The stages tell theirs apart, as an extent can choose another stage for a node.
  enum class Form : std::uint8_t { kFloat, kWinograd, kDepthwise, kDotDepthwise };

  static std::shared_ptr<const LayerWeights> prepare(const Lowering& lowering, const Layer& layer,
                                                     Form form, Index variant,
                                                     FunctionRef<void(LayerWeights&)> fill);

  void cut(const simd::Kernels& kernels, bool holds_floats, Index columns, Index groups = 1) {
    panels = cut_into_panels(kernels, holds_floats, columns, groups);
    units = first_columns(panels);
  }

  std::shared_ptr<const Packed> packed;
  /// Unless this is empty, it is what `packed` holds.
  HalfPanels halves;
  std::vector<Panel> panels;
  /// As StageTraits::units.
  std::vector<Index> units;
  std::vector<float> biases;
  std::vector<std::int32_t> integer_biases;
  std::vector<float> scales;
  /// How many int8 add up to each weight, where one is too few.
  Index parts = 1;
};

/// All of a layer's 8-bit weights, less their zero point.
std::vector<std::int16_t> centred_weights(const WeightedLayer& layer);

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
std::unique_ptr<Stage> make_integer_convolution(const Lowering& lowering, const Layer& layer,
                                                std::optional<Addend> addend);

std::unique_ptr<Stage> make_wide_convolution(const Lowering& lowering, const Layer& layer,
                                             std::optional<Addend> addend);

/// Null if the direct form is as fast.
const simd::WinogradKernels* choose_winograd(const Graph& graph, const Node& node,
                                             const KernelSets& kernels, Preparations& preparations);
std::unique_ptr<Stage> make_winograd_convolution(const Lowering& lowering, const Layer& layer,
                                                 const simd::WinogradKernels& winograd);

std::unique_ptr<Stage> make_int16_depthwise(const Lowering& lowering, const Layer& layer);

/// Null unless dot-product instructions suit the layer.
std::unique_ptr<Stage> make_dot_depthwise(const Lowering& lowering, const Layer& layer);

/// The layer has as many input channels as output channels, and at least the narrowest vector's.
/// Those past the node's own are padding.
std::unique_ptr<Stage> make_depthwise(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::cpu
