#pragma once

#include <functional>
#include <span>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// One tensor is a plain list of runs, and each run has a place in the other, counted in runs.
struct RunPlaces {
  Index count;
  Index run_elements;
  /// Gives the places of the runs from `first` on. Throws for an index that is out of range. A
  /// segment that is dropped has a negative place.
  std::function<void(const std::byte* indexes, Index first, std::span<Index> places)> find;
};

/// `tensor` is the shape of the one in which the runs have their places.
RunPlaces run_places(const Op& op, const Shape& tensor, const TensorType& indexes);

}  // namespace neurun::core::cpu
