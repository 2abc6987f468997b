// Sees quantized weights, in any form that a file stores, as the operands of BlockMatMul and
// BlockGather. Importers and passes both do that.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"
#include "ops/nn/block_weights.h"

namespace neurun::core {

/// The nodes that make its values are added to the graph out of order, and will fold.
class BlockMatrix {
 public:
  /// `weights` is a constant matrix of quantized integers, or what decodes one to floats. If
  /// `is_transposed`, its columns become the rows. Nothing if no BlockFormat describes it.
  static std::optional<BlockMatrix> of(Graph& graph, ValueId weights, bool is_transposed,
                                       std::uint32_t origin);

  /// These two give a node that still lacks its output.
  [[nodiscard]] Node product(const ops::FullyConnected& dense, ValueId input, ValueId bias) const;
  [[nodiscard]] Node gather(ValueId indexes, bool counts_back) const;

 private:
  BlockMatrix(Graph& graph, bool is_transposed, std::uint32_t origin)
      : graph_(&graph), is_transposed_(is_transposed), origin_(origin) {}

  bool take_ggml(const Node& decoder);
  bool take_blocks(const Node& decoder);
  bool take_channels(ValueId steps);
  /// The shape of the stored matrix.
  std::optional<Shape> take_codes(ValueId integers);
  /// A scale or zero point for each of `counts` blocks, as [rows, blocks].
  [[nodiscard]] ValueId by_rows(ValueId parameter, const Shape& counts) const;
  [[nodiscard]] ValueId reshaped(ValueId value, const Shape& shape) const;
  [[nodiscard]] ValueId add(Op op, std::vector<ValueId> inputs, TensorType type) const;

  Graph* graph_;
  bool is_transposed_;
  std::uint32_t origin_;
  ops::BlockFormat format_{};
  std::int64_t rows_ = 0;
  ValueId codes_ = kOmitted;
  ValueId scales_ = kOmitted;
  ValueId zero_points_ = kOmitted;
};

}  // namespace neurun::core
