// From a BlockMatMul's constants to the layout of simd/block_loops.h, a panel at a time.
#pragma once

#include <span>

#include "backends/cpu/blocks/packed_blocks.h"

namespace neurun::core::cpu {

/// `count` scales or zero points of a type that ops::BlockMatMul takes.
void read_block_terms(DType dtype, const std::byte* from, Index count, float* to);

/// What the layout depends on, besides shapes.
struct TermSurvey {
  bool fits_bfloat = true;
  bool fits_half = true;
  bool has_zero_points = false;

  void see(std::span<const float> terms);
  [[nodiscard]] simd::TermType narrowest() const {
    if (fits_bfloat) return simd::TermType::kBFloat16;
    return fits_half ? simd::TermType::kFloat16 : simd::TermType::kFloat32;
  }
};

/// It needs no layout yet.
TermSurvey survey_terms(const Lowering& lowering, const Node& product, const PackedBlocks& matrix);
void pack_blocks(const Lowering& lowering, const Node& product, const PackedBlocks& matrix,
                 std::byte* out);

}  // namespace neurun::core::cpu
