#include "ops/tensor/blocks.h"

#include <array>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/margins.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

void expect_blocked_image(const InferContext& context, std::int32_t block) {
  expect_arity(context, 1);
  context.expect_rank(0, 4);
  expect_output_like(context, 0);
  require(block >= 1, "the block size {} is below 1", block);
}

/// The pixels of an image in the order of SpaceToDepth's output.
Layout in_depth_order(const Shape& image, std::int64_t block) {
  return Layout(image).split(2, block).split(1, block).permute(std::array{0, 1, 3, 2, 4, 5});
}

/// The elements of a tensor in the order of SpaceToBatch's output: the places within a block first.
Layout in_batch_order(const Shape& spatial, const std::vector<std::int64_t>& block) {
  const auto axes = static_cast<int>(block.size());
  Layout layout(spatial);
  for (int axis = axes; axis >= 1; --axis)
    layout.split(axis, block[static_cast<std::size_t>(axis - 1)]);
  std::vector<int> order;
  for (int axis = 1; axis <= axes; ++axis) order.push_back(2 * axis);
  for (int axis = 0; axis < spatial.rank() + axes; ++axis) {
    if (axis == 0 || axis > 2 * axes || axis % 2 == 1) order.push_back(axis);
  }
  return layout.permute(order);
}

std::vector<std::int64_t> checked_block(const InferContext& context) {
  expect_arity(context, 2, 3);
  expect_output_like(context, 0);
  context.expect_rank(1, 1);
  const std::int64_t axes = context.shape(1)[0];
  require(axes < context.shape(0).rank(), "a block of {} axes does not fit the shape {}", axes,
          context.shape(0));
  if (context.has(2)) context.expect_shape(2, {axes, 2});
  std::vector<std::int64_t> block = context.integers(1);
  for (const std::int64_t size : block) require(size >= 1, "the block size {} is below 1", size);
  return block;
}

Margins spatial_margins(const InferContext& context) {
  return context.has(2) ? Margins(context.integers(2), 1) : Margins();
}

Margins spatial_margins(const EvalContext& context) {
  return context.has(2) ? Margins(read_integers(context.input(2)), 1) : Margins();
}

}  // namespace

void SpaceToDepth::infer(InferContext& context) const {
  expect_blocked_image(context, block);
  const Shape& input = context.shape(0);
  require(input[1] % block == 0 && input[2] % block == 0,
          "the image {} does not divide into blocks of {}", input, block);
  context.set_shape(0, {input[0], input[1] / block, input[2] / block,
                        checked_mul(input[3], std::int64_t{block} * block)});
}

void SpaceToDepth::eval(const EvalContext& context) const {
  copy_elements(context.input(0), in_depth_order(context.input(0).shape(), block),
                context.output());
}

void DepthToSpace::infer(InferContext& context) const {
  expect_blocked_image(context, block);
  const Shape& input = context.shape(0);
  const std::int64_t area = std::int64_t{block} * block;
  require(input[3] % area == 0, "{} channels do not divide into blocks of {}x{}", input[3], block,
          block);
  context.set_shape(
      0, {input[0], checked_mul(input[1], block), checked_mul(input[2], block), input[3] / area});
}

void DepthToSpace::eval(const EvalContext& context) const {
  const Layout target = in_depth_order(context.output().shape(), block);
  copy_elements(context.input(0), target.packed(), context.output(), target);
}

void SpaceToBatch::infer(InferContext& context) const {
  const std::vector<std::int64_t> block = checked_block(context);
  Shape shape = spatial_margins(context).added_to(context.shape(0));
  int axis = 1;
  for (const std::int64_t size : block) {
    require(shape[axis] % size == 0, "a padded extent of {} does not divide into blocks of {}",
            shape[axis], size);
    shape[axis++] /= size;
    shape[0] = checked_mul(shape[0], size);
  }
  context.set_shape(0, shape);
}

void SpaceToBatch::eval(const EvalContext& context) const {
  const Margins margins = spatial_margins(context);
  const Shape shape = margins.added_to(context.input(0).shape());
  const Quantization& quant = context.output().quant();
  Temporary padded({context.output().dtype(), shape, {quant.scale, quant.zero_point}});
  fill_with_zeros(padded.view());
  const Layout inside = margins.inside(shape);
  copy_elements(context.input(0), inside.packed(), padded.view(), inside);
  copy_elements(padded.view(), in_batch_order(shape, read_integers(context.input(1))),
                context.output());
}

void BatchToSpace::infer(InferContext& context) const {
  const std::vector<std::int64_t> block = checked_block(context);
  Shape shape = context.shape(0);
  int axis = 1;
  for (const std::int64_t size : block) {
    require(shape[0] % size == 0, "{} batches do not divide into blocks of {}", shape[0], size);
    shape[0] /= size;
    shape[axis] = checked_mul(shape[axis], size);
    ++axis;
  }
  context.set_shape(0, spatial_margins(context).taken_from(shape));
}

void BatchToSpace::eval(const EvalContext& context) const {
  const Margins margins = spatial_margins(context);
  const Shape shape = margins.added_to(context.output().shape());
  Temporary uncropped({context.output().dtype(), shape});
  const Layout target = in_batch_order(shape, read_integers(context.input(1)));
  copy_elements(context.input(0), target.packed(), uncropped.view(), target);
  copy_elements(uncropped.view(), margins.inside(shape), context.output());
}

}  // namespace neurun::core::ops
