// Moving elements without changing them, as a list of strided boxes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Elements in the memory of a port: where the first is, and the bytes between them on each axis.
struct Place {
  /// Stands for a port that holds the fill value everywhere.
  static constexpr std::size_t kFill = SIZE_MAX;

  std::size_t port = kFill;
  Index offset = 0;
  std::vector<Index> strides{};

  /// From index `start` of an axis on, in steps of `step`.
  [[nodiscard]] Place from(int axis, Index start, Index step = 1) const;
};

/// The whole of a port's tensor.
Place place_of(const Lowering& lowering, std::size_t port);

struct Box {
  Place from;
  Place to;
  Shape extents;
};

/// Copies the boxes in order. `fill` is one element, for those that come from Place::kFill.
std::unique_ptr<const Kernel> make_copy_kernel(const Lowering& lowering, std::string name,
                                               std::span<const Box> boxes,
                                               std::span<const std::byte> fill = {});

}  // namespace neurun::core::cpu
