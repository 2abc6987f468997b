#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::cpu {

struct BoundLoop {
  simd::ElementwiseLoop loop;
  const simd::ElementwiseParams& params;
  /// Element sizes: of the operands, and of the result.
  simd::Index in_size;
  simd::Index out_size;
  simd::Index lanes;
  /// Where the second operand has another.
  simd::Index b_size = in_size;
};

/// Runs an elementwise loop on a block of any width. Short rows are joined into long ones, through
/// a copy of those operands whose rows do not follow each other.
void run_on_any_rows(const BoundLoop& bound, simd::ElementwiseBlock block);

}  // namespace neurun::core::cpu
