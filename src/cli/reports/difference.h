#pragma once

#include <string>

#include "neurun/tensor.h"

namespace neurun::cli {

struct Difference {
  /// For floats, the largest difference as a share of the largest expected value.
  double error = 0;
  /// Empty if the tensors agree.
  std::string description{};
};

/// Only floats have a tolerance. NaN equals NaN.
Difference compare(const TensorRef& got, const TensorRef& expected, double tolerance);

}  // namespace neurun::cli
