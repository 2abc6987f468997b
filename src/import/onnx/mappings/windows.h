// What convolutions and pools have in common, for the operators that are built on them too.
#pragma once

#include <vector>

#include "import/onnx/operator.h"
#include "ops/math/reduce.h"
#include "ops/support/window.h"

namespace neurun::core::onnx {

/// How a window moves along each spatial axis of an image.
struct Windows {
  /// Reads auto_pad, pads, strides and dilations.
  Windows(Operator& op, int spatial_axes);

  /// With one spatial axis, that is the width.
  [[nodiscard]] ops::Window2D plane() const;
  [[nodiscard]] ops::Window3D volume() const { return {axes[0], axes[1], axes[2]}; }
  /// The stored shape that windows of these sizes make of an image that is stored in image_order().
  [[nodiscard]] Extents result(const Tensor& image, const Extents& taps, Extent channels) const;

  std::vector<ops::WindowAxis> axes;
};

/// A Conv with the node's attributes. The bias may be omitted, and `encoding` is the result's.
/// `zero_point` is as ops::Conv2D takes it.
Tensor convolve(Operator& op, const Tensor& x, const Tensor& weights, const Tensor& bias,
                const TensorType& encoding, const Tensor& zero_point = {});
/// The same for a ConvTranspose.
Tensor convolve_transposed(Operator& op, const Tensor& x, const Tensor& weights,
                           const Tensor& bias);
/// The same for an AveragePool.
Tensor average_pool(Operator& op, const Tensor& x);
/// Over all the spatial axes, which it keeps.
Tensor pool_globally(ops::ReduceKind kind, const Tensor& x);

}  // namespace neurun::core::onnx
