#pragma once

#include <vector>

#include "backends/cpu/blocks/packed_blocks.h"

namespace neurun::core::cpu {

/// Prepares the rows of a BlockMatMul's input, and multiplies them by panels of its weights, in the
/// way that suits their number.
class BlockMultiplier {
 public:
  struct Work {
    const std::byte* rows;
    Index row_count;
    Range panels;
    /// Of the first row and panel. It has room for whole panels.
    std::byte* out;
    Index out_stride;
    std::byte* scratch;
  };

  /// `rows` is how many there are in all.
  BlockMultiplier(const Lowering& lowering, const Node& product, Index rows);

  [[nodiscard]] const PackedBlocks& matrix() const { return *matrix_; }
  [[nodiscard]] bool quantizes() const { return op_.hybrid != ops::InputQuantization::kNone; }
  [[nodiscard]] bool goes_by_row() const { return goes_by_row_; }
  [[nodiscard]] Index row_size() const { return row_size_; }
  [[nodiscard]] Index scratch_bytes() const;

  void prepare(const float* values, std::byte* row) const;
  void multiply(const Work& work) const;

 private:
  [[nodiscard]] Index expanded_run_size() const;
  [[nodiscard]] Index panels_together() const;
  void multiply_rows(const Work& work) const;
  void multiply_tiles(const Work& work) const;
  void multiply_floats(const Work& work) const;

  const simd::Kernels& kernels_;
  ops::BlockMatMul op_;
  std::shared_ptr<const PackedBlocks> matrix_;
  Index row_size_;
  bool goes_by_row_;
  /// Into how many parts the runs are cut, so that one stays in the cache when it is expanded.
  Index parts_;
  /// Where each run starts in a row of floats.
  std::vector<Index> run_starts_;
};

}  // namespace neurun::core::cpu
