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

  /// The rows of ops/nn/convolution.h.
  enum class Arithmetic : std::uint8_t { kFloat, kRequantized, kSums, kHybrid };

  Layer(const Graph& graph, const Node& of_node, OpenAxes open = {});

  Kind kind = Kind::kConvolution;
  Arithmetic arithmetic = Arithmetic::kFloat;
  Window window{};
  /// In each matrix. Only those of kMatrices can have open columns, or an open depth.
  Size rows;
  Size columns;
  Size products_per_tap;

  /// Of kMatrices: where each matrix starts, and the steps within one.
  struct Operand {
    Strides starts{};
    Size outer_step = 0;
    Size depth_step = 1;
  };
  Operand left{};
  Operand right{};

  [[nodiscard]] bool multiplies_bytes() const { return arithmetic != Arithmetic::kFloat; }
  [[nodiscard]] Size matrices() const { return left.starts.count(); }
  [[nodiscard]] Size outputs() const { return matrices() * rows * columns; }
  [[nodiscard]] Index macs() const { return out.shape.elements() * depth; }
  [[nodiscard]] bool is_open() const { return outputs().is_open || products_per_tap.is_open; }
  /// Whether it is a tiled product whose weights can be packed.
  [[nodiscard]] bool can_be_packed() const {
    return kind == Kind::kConvolution && groups == 1 && has_constant_operands();
  }
  /// Whether the other kernels lack its arithmetic.
  [[nodiscard]] bool must_be_packed() const {
    return is_wide() || arithmetic == Arithmetic::kSums || !has_one_zero_point();
  }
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
  /// `is_packed` sums are of signed bytes that still have the input's zero point.
  LayerEnds(const Lowering& lowering, const Layer& layer, bool is_packed = false);

  /// Writes `prefix`_start(PARAMETERS, channel, sums) and `prefix`_settle(PARAMETERS, row, channel,
  /// sums, results), and defines SUM and ADD_PRODUCT. For kSums and kHybrid, the source has
  /// ZERO_OF_ROW(row), and for the latter SCALE_OF_ROW(row).
  void add_to(Source& source, Index width, std::string_view prefix = "layer") const;

 private:
  /// Of the two kinds whose scale only a run can tell. Gives the expression for a result.
  [[nodiscard]] std::string add_scaling(Source& source, Index width) const;

  const Lowering& lowering_;
  const Layer& layer_;
  std::optional<Tensor> bias_;
  std::optional<Tensor> factors_;
};

}  // namespace neurun::core::gpu
