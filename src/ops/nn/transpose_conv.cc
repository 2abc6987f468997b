#include "ops/nn/transpose_conv.h"

#include <optional>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/products.h"

namespace neurun::core::ops {
namespace {

constexpr std::size_t kWantedShapeInput = 2;
constexpr std::size_t kTransposedBiasInput = 3;

Sweeps transposed_sweeps(const Window2D& window, const Shape& input, const Shape& weights,
                         const std::optional<Shape>& output) {
  const auto along = [&](const WindowAxis& moves, int axis) {
    return moves.transposed_sweep(input[axis], weights[axis],
                                  output ? std::optional((*output)[axis]) : std::nullopt);
  };
  return {input[0], Sweeps::kFlat, along(window.y, 1), along(window.x, 2)};
}

}  // namespace

void TransposeConv2D::infer(InferContext& context) const {
  expect_arity(context, 2, 4);
  context.expect_rank(0, 4);
  context.expect_rank(1, 4);
  expect_layer_types(context, 0, kTransposedBiasInput);
  const Shape& input = context.shape(0);
  const Shape& weights = context.shape(1);
  require(input[3] > 0 && weights[3] > 0 && input[3] % weights[3] == 0 &&
              weights[0] % (input[3] / weights[3]) == 0,
          "the weights {} do not fit {} input channels", weights, input[3]);
  std::optional<Shape> wanted;
  if (context.has(kWantedShapeInput)) wanted = Shape(exact_integers(context, kWantedShapeInput, 4));
  const Sweeps sweeps = transposed_sweeps(window, input, weights, wanted);
  context.set_shape(0, {input[0], sweeps.y.input, sweeps.x.input, weights[0]});
}

void TransposeConv2D::eval(const EvalContext& context) const {
  const Shape& input = context.input(0).shape();
  Products products(context);
  products.quantize_input(hybrid, input[0]);
  products.convolve_transposed(
      transposed_sweeps(window, input, context.input(1).shape(), context.output().shape()));
  products.finish(kTransposedBiasInput, clamp);
}

}  // namespace neurun::core::ops
