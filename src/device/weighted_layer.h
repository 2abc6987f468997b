// The operations that multiply by weights, in one form for every backend.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "ops/nn/convolution.h"
#include "tensor/dtype.h"

namespace neurun::core {

constexpr ops::Sweep every_position(std::int64_t extent) { return {extent, extent, 1, 1, 1, 0, 0}; }

/// A Conv2D, a DepthwiseConv2D or a FullyConnected.
bool is_weighted(const Op& op);

/// A view of such a node, of a TransposeConv2D, or of a BatchMatMul, whose second operand counts as
/// its weights. Making one allocates nothing.
struct WeightedLayer {
  struct Sweeps {
    ops::Sweep y;
    ops::Sweep x;
  };

  WeightedLayer(const Graph& graph, const Node& of_node);

  const Node& node;
  const TensorType& in;
  const TensorType& out;
  const Value& weights;
  /// kOmitted if there is none.
  ValueId bias_id = kOmitted;
  /// Null if there is none, or if it is not constant.
  const Value* bias = nullptr;
  /// What only a run can tell, where the layer keeps its sums. Either may be kOmitted.
  ValueId zero_point_id = kOmitted;
  ValueId scales_id = kOmitted;
  Clamp clamp{};
  ops::InputQuantization hybrid = ops::InputQuantization::kNone;
  std::int64_t channels;  ///< Of the output.
  /// The input channels that one tap of one output reads.
  std::int64_t tap_depth;
  /// Products in each output.
  std::int64_t depth;
  /// Of a grouped Conv2D or TransposeConv2D; else 1.
  std::int64_t groups = 1;

  [[nodiscard]] bool has_constant_operands() const {
    return weights.constant && (bias_id == kOmitted || bias != nullptr);
  }
  /// Whether 8-bit weights meet a float or an int16 input.
  [[nodiscard]] bool is_wide() const { return is_8_bit(weights.type.dtype) && !is_8_bit(in.dtype); }
  [[nodiscard]] bool keeps_sums() const { return ops::keeps_sums(in, out); }
  /// Whether the weights of all channels share a zero point.
  [[nodiscard]] bool has_one_zero_point() const;
  /// A product of matrices is a pointwise convolution of one column of pixels.
  [[nodiscard]] Sweeps sweeps() const;

  /// With zeros up to `size`.
  [[nodiscard]] std::vector<float> float_biases(std::int64_t size) const;
  [[nodiscard]] std::vector<std::int32_t> integer_biases(std::int64_t size) const;
  /// What turns a channel's sum into steps of the output.
  [[nodiscard]] float rescale(std::int64_t channel) const;
  /// A bound on the magnitude of a channel's sum.
  [[nodiscard]] double largest_sum(std::int64_t channel) const;
};

}  // namespace neurun::core
