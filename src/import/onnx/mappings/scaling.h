// What the quantized operators are made of. ONNX's integers carry no scale, so each operator is
// written as the real one between conversions, and fold_quantization() takes those away.
#pragma once

#include <optional>

#include "import/onnx/operator.h"

namespace neurun::core::onnx {

/// real = (stored - zero point) * scale. Omitted, they are 1 and 0. Each is one element, a list
/// along `axis`, a tensor that broadcasts, or has an element for each `block` along `axis`.
struct Scaling {
  Tensor scale;
  Tensor zero_point;
  std::int64_t axis = 1;
  std::int64_t block = 0;

  /// Inputs `first` and `first + 1`.
  static Scaling of(Operator& op, std::size_t first, std::int64_t axis = 1) {
    return {op.input(first), op.optional(first + 1), axis};
  }
};

bool is_single(const Tensor& x);

/// The same bytes, with the scaling in their type. Nothing unless they are 8-bit, and the scaling
/// is constant. Only a constant, which is then plain, may have a list.
std::optional<Tensor> labelled(const Tensor& x, const Scaling& scaling);
/// Without the quantization in its type.
Tensor unlabelled(const Tensor& x);

/// stored - zero point.
Tensor centred(const Tensor& x, const Scaling& scaling, DType dtype);
Tensor dequantize(const Tensor& x, const Scaling& scaling);
/// `divided_in` is the type that the quotient is rounded to first.
Tensor quantize(const Tensor& x, const Scaling& scaling, ElementType to,
                ElementType divided_in = ElementType::kFloat);

/// The float product of matrices of 8-bit numbers, from its exact sums. A list of scales or zero
/// points is for the columns of `b`.
Tensor scaled_product(const Tensor& a, const Scaling& of_a, const Tensor& b, const Scaling& of_b);

}  // namespace neurun::core::onnx
