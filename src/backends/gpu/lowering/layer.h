// What the kernels that multiply by weights have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backends/gpu/lowering/indexing.h"
#include "backends/gpu/lowering/lowering.h"
#include "device/weighted_layer.h"

namespace neurun::core::gpu {

struct Layer : WeightedLayer {
  enum class Kind : std::uint8_t { kConvolution, kDepthwise, kTransposed, kMatrices };

  Layer(const Graph& graph, const Node& of_node);

  Kind kind = Kind::kConvolution;
  Window window{};

  /// Of kMatrices: where each matrix starts, and the steps within one.
  struct Operand {
    Strides starts{};
    Index outer_step = 0;
    Index depth_step = 1;
  };
  Operand left{};
  Operand right{};

  [[nodiscard]] bool is_quantized() const { return in.is_quantized(); }
  [[nodiscard]] Index matrices() const { return left.starts.count(); }
  /// In each matrix.
  [[nodiscard]] Index rows() const { return out.shape.elements() / channels / matrices(); }
  [[nodiscard]] Index macs() const { return out.shape.elements() * depth; }
  /// Whether each tap reads whole rows of the input, which may then have a pitch.
  [[nodiscard]] bool reads_whole_rows() const {
    return kind == Kind::kDepthwise ||
           (kind != Kind::kMatrices && in.shape.last() == tap_depth * groups);
  }
  /// Such as "conv 3x3".
  [[nodiscard]] std::string name() const;
};

bool is_layer(const Op& op);
Refusal layer_refusal(const Graph& graph, const Node& node);

/// What turns a layer's sums into its outputs, on the device.
class LayerEnds {
 public:
  LayerEnds(const Lowering& lowering, const Layer& layer);

  void replace_bias(Tensor bias) { bias_ = std::move(bias); }

  /// Writes `prefix`_start(PARAMETERS, channel, sums) and `prefix`_settle(PARAMETERS, channel,
  /// sums, results), and defines SUM and ADD_PRODUCT.
  void add_to(Source& source, Index width, std::string_view prefix = "layer") const;

 private:
  const Layer& layer_;
  std::optional<Tensor> bias_;
  std::optional<Tensor> factors_;
};

}  // namespace neurun::core::gpu
