#pragma once

#include <string>

#include "neurun/tensor.h"

namespace neurun::cli {

/// How far a tensor may be from the expected one.
struct Allowance {
  /// For floats and quantized numbers: this share of the largest expected one, plus `absolute`.
  double share = 0;
  double absolute = 0;
  /// For other types, such as indexes: how many elements may differ.
  std::size_t elements = 0;
};

struct Difference {
  /// The largest between two finite numbers, as they are stored.
  double distance = 0;
  /// That as a share of the tensor's scale, so that it compares with Allowance::share.
  double error = 0;
  std::size_t unequal = 0;
  /// How many elements are NaN or infinite in both tensors.
  std::size_t not_finite = 0;
  /// Empty if the tensors agree.
  std::string description{};

  [[nodiscard]] bool agrees() const { return description.empty(); }
};

/// NaN equals only NaN, and an infinity only itself.
Difference compare(const TensorRef& got, const TensorRef& expected, const Allowance& allowance);

/// Of the finite stored numbers, less any zero point. It leaves out those that only mask, as -1e9.
double magnitude(const TensorRef& tensor);

}  // namespace neurun::cli
