// Normalizations, for the operators that are built on them too.
#pragma once

#include "import/onnx/operator.h"

namespace neurun::core::onnx {

/// Over all the axes from `axis` on.
struct RowNorm {
  /// The scale and the bias broadcast against `x`. The bias may be omitted.
  [[nodiscard]] Tensor of(const Tensor& x, const Tensor& scale, const Tensor& bias) const;
  /// The mean as output 1, if it centres, and the inverse of the standard deviation.
  void give_statistics(Operator& op, const Tensor& x, std::size_t inverse_output) const;

  bool centres;
  float epsilon;
  std::int64_t axis = -1;
};

/// Of an image [N,C,...], over each of so many groups of channels. The terms are for each channel.
Tensor normalize_groups(const Tensor& x, std::int64_t groups, float epsilon, const Tensor& scale,
                        const Tensor& bias);

}  // namespace neurun::core::onnx
