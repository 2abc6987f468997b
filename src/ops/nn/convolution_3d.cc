#include "ops/nn/convolution_3d.h"

#include <array>
#include <optional>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/layout.h"
#include "ops/support/products.h"

namespace neurun::core::ops {
namespace {

Sweeps volume_sweeps(const Window3D& window, const Shape& input, const Shape& weights) {
  return {input[0], window.z.sweep(input[1], weights[0]), window.y.sweep(input[2], weights[1]),
          window.x.sweep(input[3], weights[2])};
}

Sweeps transposed_volume_sweeps(const Window3D& window, const Shape& input, const Shape& weights,
                                const std::optional<Shape>& output) {
  const auto along = [&](const WindowAxis& moves, int axis) {
    return moves.transposed_sweep(input[axis], weights[axis - 1],
                                  output ? std::optional((*output)[axis]) : std::nullopt);
  };
  return {input[0], along(window.z, 1), along(window.y, 2), along(window.x, 3)};
}

/// Axes 3 and 4 of the weights are the output channels and the input channels, in either order.
void expect_volume_operands(const InferContext& context, int output_axis, std::size_t bias_input) {
  expect_arity(context, 2, bias_input + 1);
  context.expect_rank(0, 5);
  context.expect_rank(1, 5);
  if (context.dtype(0) != DType::kInt32) expect_float(context, 0);
  expect_like_first(context, 1);
  expect_layer_types(context, output_axis, bias_input);
  const std::int64_t channels = context.shape(0)[4];
  const Shape& weights = context.shape(1);
  const std::int64_t depth = weights[output_axis == 3 ? 4 : 3];
  const bool has_groups = output_axis == 4 && depth > 0 && channels > depth &&
                          channels % depth == 0 && weights[4] % (channels / depth) == 0;
  require(depth == channels || has_groups, "the weights {} do not fit {} input channels", weights,
          channels);
}

/// Products with the weights in the order that it takes them.
Products volume_products(const EvalContext& context, const std::array<int, 5>& order) {
  Products products(context);
  products.weights = Layout(context.input(1).shape()).permute(order).pick(products.weights);
  return products;
}

}  // namespace

void Conv3D::infer(InferContext& context) const {
  expect_volume_operands(context, 4, 2);
  const Sweeps sweeps = volume_sweeps(window, context.shape(0), context.shape(1));
  context.set_shape(
      0, {sweeps.batches, sweeps.z.output, sweeps.y.output, sweeps.x.output, context.shape(1)[4]});
}

void Conv3D::eval(const EvalContext& context) const {
  Products products = volume_products(context, {4, 0, 1, 2, 3});
  products.convolve(volume_sweeps(window, context.input(0).shape(), context.input(1).shape()));
  products.finish(2, clamp);
}

void TransposeConv3D::infer(InferContext& context) const {
  expect_volume_operands(context, 3, 3);
  std::optional<Shape> wanted;
  if (context.has(2)) wanted = Shape(exact_integers(context, 2, 5));
  const Sweeps sweeps =
      transposed_volume_sweeps(window, context.shape(0), context.shape(1), wanted);
  context.set_shape(
      0, {sweeps.batches, sweeps.z.input, sweeps.y.input, sweeps.x.input, context.shape(1)[3]});
}

void TransposeConv3D::eval(const EvalContext& context) const {
  Products products = volume_products(context, {3, 0, 1, 2, 4});
  products.convolve_transposed(transposed_volume_sweeps(
      window, context.input(0).shape(), context.input(1).shape(), context.output().shape()));
  products.finish(3, clamp);
}

}  // namespace neurun::core::ops
