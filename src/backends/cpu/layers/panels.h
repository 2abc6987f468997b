// The right side of a matrix product, cut into the panels that the loops take.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backends/cpu/lowering.h"
#include "weights/packed.h"

namespace neurun::core::cpu {

struct Panel {
  Index first;  ///< Its first column.
  Index width;
  Index vectors;
  /// How many vectors the panels before it have.
  Index vectors_before;

  /// The same columns, as a matrix of their own.
  [[nodiscard]] Panel alone() const { return {0, width, vectors, 0}; }

  /// The first column that a vector holds.
  [[nodiscard]] Index column_of(Index vector, Index lanes) const {
    return first + (width < lanes ? 0 : std::min(vector * lanes, width - lanes));
  }
};

/// For `groups` matrices side by side, each with so many columns.
std::vector<Panel> cut_into_panels(const simd::Kernels& kernels, bool holds_floats, Index columns,
                                   Index groups = 1);

/// The first column of each.
std::vector<Index> first_columns(std::span<const Panel> panels);

inline Index total_vectors(std::span<const Panel> panels) {
  return panels.back().vectors_before + panels.back().vectors;
}

/// GemmPanel::upcoming for panel `index` of a range that is worked through over and over. Weights
/// that stay in the cache from one time to the next need no fetching.
const std::byte* upcoming_weights(const Packed& packed, std::span<const Panel> panels,
                                  Index vector_size, Index index, Range working_on, Index rows);

/// The sources of weights that are packed from several constants.
std::vector<SharedBytes> bytes_of(std::span<const Value* const> tensors);

/// Packs `count` dense runs of floats as the weights of Kernels::narrow_gemm.
void pack_narrow_runs(const simd::Kernels& kernels, const std::byte* runs, Index count, Index run,
                      std::byte* packed);

/// Packs one panel from columns that lie `stride` bytes apart, each `depth` steps of 4 or 8 bytes.
void pack_columns(const simd::Kernels& kernels, const Panel& panel, const std::byte* columns,
                  Index stride, Index depth, std::byte* packed, Index size = 4);
/// The same from floats that lie row by row.
void pack_float_rows(const simd::Kernels& kernels, const Panel& panel, const std::byte* rows,
                     Index stride, Index depth, std::byte* packed);

}  // namespace neurun::core::cpu
