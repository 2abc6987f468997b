#pragma once

#include <vector>

#include "backends/cpu/lowering.h"
#include "backends/cpu/simd/block_loops.h"
#include "ops/nn/block_weights.h"
#include "weights/packed.h"

namespace neurun::core::cpu {

/// Refuses a BlockMatMul or a BlockGather unless all but its first input are constant.
Refusal unless_constant_blocks(const Graph& graph, const Node& node);

/// The weights of a BlockMatMul in the one form that its kernels read, for any number of rows.
class PackedBlocks final : public Prepared {
 public:
  static std::shared_ptr<const PackedBlocks> of(const Lowering& lowering, const Node& product);
  PackedBlocks(const Lowering& lowering, const Node& product);

  [[nodiscard]] const std::byte* panel(Index index) const {
    return packed_->data() + index * layout.panel_size;
  }
  /// Null unless the input has a zero point.
  [[nodiscard]] const float* weight_sums(Index column) const {
    return weight_sums_ ? weight_sums_->as<float>() + column : nullptr;
  }
  /// Bytes of a prepared row of the input, and of each run in it.
  [[nodiscard]] Index row_size(Index element_size) const;
  [[nodiscard]] Index run_size(Index element_size) const {
    return layout.run * element_size + Index{sizeof(simd::RunTerms)};
  }
  void decode_column(Index column, float* weights) const;

  ops::BlockFormat format;
  const simd::BlockCodeLoops& loops;
  Index width;
  Index columns;
  Index panels;
  simd::BlockLayout layout{};
  /// For whole panels.
  std::vector<float> bias;

 private:
  void lay_out(simd::TermType terms, bool has_zero_points);
  void sum_weights(std::byte* sums) const;

  std::shared_ptr<const Packed> survey_;
  std::shared_ptr<const Packed> packed_;
  std::shared_ptr<const Packed> weight_sums_;
};

}  // namespace neurun::core::cpu
