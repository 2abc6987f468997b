#include "ops/convert/stored_weights.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/support/checks.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

void set_decoded_shape(InferContext& context, const Shape& shape) {
  context.expect_inputs(1);
  context.expect_outputs(1);
  context.set_shape(0, shape);
}

void expect_stored_bytes(const InferContext& context, std::int64_t needed) {
  context.expect_dtype(0, {DType::kUInt8});
  const std::int64_t stored = context.shape(0).elements();
  require(stored >= needed, "the weights need {} bytes, but {} are stored", needed, stored);
}

/// How one level of a sparse tensor moves through the dense one.
struct SparseStep {
  std::int64_t extent;
  std::int64_t stride;
};

std::vector<SparseStep> sparse_steps(const Densify& op) {
  const int rank = op.shape.rank();
  std::vector<std::int64_t> blocks(static_cast<std::size_t>(rank), 1);
  std::vector<std::pair<int, bool>> seen;
  for (const Densify::Level& level : op.levels) {
    const std::pair key(level.axis, level.in_block);
    require(level.axis >= 0 && level.axis < rank && std::ranges::count(seen, key) == 0,
            "the sparse levels repeat axis {}, or there is no such axis", level.axis);
    seen.push_back(key);
    if (!level.in_block) continue;
    require(level.block_extent > 0 && op.shape[level.axis] % level.block_extent == 0,
            "sparse blocks of {} do not fit axis {} of {}", level.block_extent, level.axis,
            op.shape);
    blocks[static_cast<std::size_t>(level.axis)] = level.block_extent;
  }
  require(std::ranges::count(seen, false, &std::pair<int, bool>::second) == rank,
          "the sparse levels miss an axis of {}", op.shape);

  std::vector<SparseStep> steps;
  for (const Densify::Level& level : op.levels) {
    const std::int64_t block = blocks[static_cast<std::size_t>(level.axis)];
    const std::int64_t stride = op.shape.product(level.axis + 1, rank);
    steps.push_back(level.in_block ? SparseStep{block, stride}
                                   : SparseStep{op.shape[level.axis] / block, stride * block});
  }
  return steps;
}

class SparseWalk {
 public:
  SparseWalk(const Densify& op, TensorView stored, MutableView dense)
      : levels_(&op.levels), steps_(sparse_steps(op)), stored_(stored), dense_(dense) {}

  // NOLINTNEXTLINE(misc-no-recursion): at most two levels for each axis.
  void visit(std::size_t depth, std::int64_t parent, std::int64_t offset) {
    if (depth == steps_.size()) {
      copy_next(static_cast<std::size_t>(offset));
      return;
    }
    const auto [extent, stride] = steps_[depth];
    const Densify::Level& level = (*levels_)[depth];
    const auto [first, last] = children(level, parent, extent);
    for (std::int64_t child = first; child < last; ++child) {
      const std::int64_t index =
          level.sparse ? level.indexes[static_cast<std::size_t>(child)] : child - first;
      require(index >= 0 && index < extent, "the sparse index {} is not below {}", index, extent);
      visit(depth + 1, child, offset + (index * stride));
    }
  }

 private:
  static std::pair<std::int64_t, std::int64_t> children(const Densify::Level& level,
                                                        std::int64_t parent, std::int64_t extent) {
    if (!level.sparse) return {checked_mul(parent, extent), checked_mul(parent + 1, extent)};
    require(parent + 1 < std::ssize(level.segments), "there are too few sparse segments");
    const std::int64_t first = level.segments[static_cast<std::size_t>(parent)];
    const std::int64_t last = level.segments[static_cast<std::size_t>(parent) + 1];
    require(
        first >= 0 && first <= last && last <= std::ssize(level.indexes) && last - first <= extent,
        "the sparse segment from {} to {} is malformed", first, last);
    return {first, last};
  }

  void copy_next(std::size_t offset) {
    require(next_ < stored_.size(), "the sparse indexes name more than the {} stored elements",
            stored_.size());
    const std::size_t size = size_of(dense_.dtype());
    std::memcpy(dense_.data() + (offset * size), stored_.data() + (next_++ * size), size);
  }

  const std::vector<Densify::Level>* levels_;
  std::vector<SparseStep> steps_;
  TensorView stored_;
  MutableView dense_;
  std::size_t next_ = 0;
};

Shape block_counts(const Shape& shape, const Shape& block) {
  require(shape.rank() == block.rank(), "blocks of {} do not fit {}", block, shape);
  Shape counts = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(block[axis] > 0 && block[axis] <= Shape::kMaxElements, "blocks of {} do not fit {}",
            block, shape);
    counts[axis] = ceil_div(shape[axis], block[axis]);
  }
  return counts;
}

std::size_t block_of(std::int64_t element, const Shape& shape, const Shape& block) {
  std::int64_t index = 0;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index += element % shape[axis] / block[axis] * stride;
    stride *= ceil_div(shape[axis], block[axis]);
    element /= shape[axis];
  }
  return static_cast<std::size_t>(index);
}

}  // namespace

void UnpackBits::infer(InferContext& context) const {
  require(bits == 2 || bits == 4, "elements of {} bits cannot be unpacked", bits);
  set_decoded_shape(context, shape);
  context.expect_output_dtype(0, {DType::kInt8, DType::kUInt8});
  expect_stored_bytes(context, ((shape.elements() * bits) + 7) / 8);
}

void UnpackBits::eval(const EvalContext& context) const {
  const auto packed = context.input(0).as<std::uint8_t>();
  const auto elements = context.output().as<std::uint8_t>();
  const auto width = static_cast<unsigned>(bits);
  const unsigned sign = context.output().dtype() == DType::kInt8 ? 1U << (width - 1) : 0;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const unsigned byte = packed[i * width / 8];
    const unsigned field = (byte >> (i * width % 8)) & ((1U << width) - 1);
    elements[i] = static_cast<std::uint8_t>((field ^ sign) - sign);
  }
}

void Densify::infer(InferContext& context) const {
  set_decoded_shape(context, shape);
  expect_output_like(context, 0);
  require(context.dtype(0) != DType::kString, "strings cannot be sparse");
  sparse_steps(*this);
}

void Densify::eval(const EvalContext& context) const {
  std::ranges::fill(context.output().bytes(), std::byte{0});
  SparseWalk(*this, context.input(0), context.output()).visit(0, 0, 0);
}

void DequantizeBlocks::infer(InferContext& context) const {
  context.expect_inputs(2, 3);
  context.expect_outputs(1);
  context.expect_dtype(0, {DType::kInt8, DType::kUInt8, DType::kInt16});
  context.expect_dtype(1, {DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  context.expect_output_dtype(0, {DType::kFloat32});
  const std::int64_t blocks = block_counts(context.shape(0), block).elements();
  require(context.shape(1).elements() == blocks, "there are {} blocks but {} scales", blocks,
          context.shape(1).elements());
  require(!context.has(2) || ((is_integer(context.dtype(2)) || is_float(context.dtype(2))) &&
                              context.shape(2).elements() == blocks),
          "each of the {} blocks needs one zero point", blocks);
  context.set_shape(0, context.shape(0));
}

void DequantizeBlocks::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const std::vector<double> scales = read_reals(context.input(1));
  std::vector<double> zero_points(scales.size());
  if (context.has(2)) {
    const TensorType unscaled{context.input(2).dtype(), context.input(2).shape()};
    zero_points = read_reals({unscaled, context.input(2).data()});
  }
  const auto reals = context.output().as<float>();
  const auto run = static_cast<std::size_t>(block.last());
  const auto length = static_cast<std::size_t>(input.shape().last());
  const auto decode = [&](auto elements) {
    for (std::size_t start = 0, end = 0; start < reals.size(); start = end) {
      end = start + std::min(run, length - start % length);
      const std::size_t index = block_of(static_cast<std::int64_t>(start), input.shape(), block);
      const auto scale = static_cast<float>(scales[index]);
      const auto zero_point = static_cast<float>(zero_points[index]);
      for (std::size_t i = start; i < end; ++i) {
        reals[i] = (static_cast<float>(elements[i]) - zero_point) * scale;
      }
    }
  };
  if (input.dtype() == DType::kInt16) return decode(input.as<std::int16_t>());
  input.dtype() == DType::kInt8 ? decode(input.as<std::int8_t>())
                                : decode(input.as<std::uint8_t>());
}

}  // namespace neurun::core::ops
