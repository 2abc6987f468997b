// Which elements of a tensor some indexes name. An index out of range is an error. With
// `counts_back`, a negative one counts from the end.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/view.h"

namespace neurun::core::ops {

[[noreturn]] void reject_index(std::int64_t index, std::int64_t extent);

inline std::int64_t index_within(std::int64_t index, std::int64_t extent, bool counts_back) {
  if (index < (counts_back ? -extent : 0) || index >= extent) reject_index(index, extent);
  return index < 0 ? index + extent : index;
}

/// The shape of what the rows of `indexes` address in a tensor, with which they share `batch` axes.
Shape addressed_shape(const Shape& indexes, const Shape& tensor, int batch = 0);
/// The first element that each row addresses. The indexes are taken to have `shape`.
std::vector<std::int64_t> addressed_starts(TensorView indexes, const Shape& shape,
                                           const Shape& tensor, bool counts_back = false,
                                           int batch = 0);

/// Indexes by element have the tensor's rank, and along the other axes at most its extents.
void expect_element_indexes(const Shape& indexes, const Shape& tensor, std::int64_t axis);
/// For each index, the element with its coordinates, but for the one along the axis, which it
/// gives.
std::vector<std::int64_t> addressed_elements(TensorView indexes, const Shape& tensor,
                                             std::int64_t axis);

}  // namespace neurun::core::ops
