// Operators that read or write images at places that they are given.
#include <algorithm>
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/windows.h"
#include "ops/nn/convolution.h"
#include "ops/nn/grid_sample.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/update.h"

namespace neurun::core::onnx {
namespace {

/// From [N,...,C] to [N,C,...].
Tensor with_channels_second(const Tensor& stored) {
  AxisOrder order = image_order(stored.rank());
  std::erase(order, kExtra);
  return stored.seen_in(order);
}

/// `grid` is [N,...,spatial axes], and the result [N,C,...].
Tensor sample_at(const ops::GridSample& sampling, const Tensor& x, const Tensor& grid) {
  AxisOrder order = image_order(x.rank());
  std::erase(order, kExtra);
  Extents shape = grid.extents();
  require(shape.size() >= 3, "the grid has rank {}", shape.size());
  shape.back() = x.extent(1);
  return with_channels_second(
      x.builder().emit(sampling, {x.stored_in(order), grid}, {shape, x.encoding()}));
}

void map_grid_sample(Operator& op) {
  using ops::Interpolation;
  using ops::Surround;
  const ops::GridSample sampling{
      op.choice<Interpolation>("mode", {{"linear", Interpolation::kLinear},
                                        {"bilinear", Interpolation::kLinear},
                                        {"nearest", Interpolation::kNearest},
                                        {"cubic", Interpolation::kCubic},
                                        {"bicubic", Interpolation::kCubic}}),
      op.choice<Surround>("padding_mode", {{"zeros", Surround::kZeros},
                                           {"border", Surround::kBorder},
                                           {"reflection", Surround::kReflection}}),
      op.flag("align_corners") ? ops::GridUnits::kCentres : ops::GridUnits::kEdges};
  const int rank = op.input(op.input(0).has_rank() ? 0 : 1).rank();
  op.give(sample_at(sampling, op.input(0).with_rank(rank), op.input(1).with_rank(rank)));
}

Tensor element_of(const Tensor& list, std::int64_t index) {
  return gather(list, list.builder().integer(index), 0);
}

std::int64_t known_length(const Tensor& list) {
  const Extent length = list.with_rank(1).extent(0);
  if (!length.is_known() || length.number > Shape::kMaxRank) {
    fail(ErrorCode::kUnsupported, "the number of its axes is open, or too large");
  }
  return length.number;
}

void map_affine_grid(Operator& op) {
  const Tensor theta = op.input().with_rank(3);
  const Tensor size = op.input(1);
  const auto count = static_cast<int>(known_length(size)) - 2;
  require(count == 2 || count == 3, "a grid has 2 or 3 axes, and not {}", count);
  const bool aligns = op.flag("align_corners");
  Extents stretched(count + 2, 1);
  stretched.front() = theta.extent(0);
  stretched.back() = count;
  const Tensors columns = split(theta, 2, count + 1);
  Tensor grid = reshape(columns.back(), stretched);
  for (int axis = 0; axis < count; ++axis) {
    const Tensor extent = element_of(size, axis + 2);
    const Tensor pixels = cast(extent, theta.dtype());
    const Tensor twice = cast(range(extent), theta.dtype()) * 2;
    const Tensor places =
        aligns ? twice / binary(BinaryKind::kMaximum, pixels - 1, 1) - 1 : (twice + 1) / pixels - 1;
    grid = grid +
           reshape(columns[count - 1 - axis], stretched) * along_axis(places, axis + 1, count + 2);
  }
  op.give(grid);
}

/// The padded pixel that each of `taps` reads in each of `windows`, along axes of their own.
Tensor tap_places(const ops::WindowAxis& moves, const Tensor& taps, int tap_axis,
                  const Tensor& windows, int window_axis, int rank) {
  return along_axis(range(taps) * moves.dilation, tap_axis, rank) +
         along_axis(range(windows) * moves.stride, window_axis, rank);
}

/// Each window's samples become a row of an image, which an ordinary convolution then sums.
void map_deform_conv(Operator& op) {
  Builder& builder = op.builder();
  const Tensor weights = op.input(1);
  const int count = weights.rank() - 2;
  const Windows windows(op, count);
  const Tensor x = op.input().with_rank(count + 2);
  const Tensor offsets = op.input(2).with_rank(count + 2);
  const std::int64_t groups = op.integer("offset_group", 1);
  require(groups > 0, "it has {} groups of offsets", groups);
  op.pass_over("kernel_shape");  // The weights have it.
  op.pass_over("group");         // Their depth has it.

  Tensors regular;
  Tensor zeros = builder.integer(0);
  for (int axis = 0; axis < count; ++axis) {
    const ops::WindowAxis& moves = windows.axes[axis];
    regular.push_back(tap_places(moves, extent_of(weights, axis + 2), count + axis,
                                 extent_of(offsets, axis + 2), axis, 2 * count + 1) -
                      moves.before);
    zeros = zeros + regular.back() * 0;
  }
  for (Tensor& places : regular) places = cast(places + zeros, x.dtype());
  const Tensor base = merge_axes(concat(regular, -1), {count, count, 1});

  // To [N * groups, windows, taps, numbers of a tap].
  const auto by_tap = [&](const Tensor& given, std::int64_t numbers) {
    const Tensor parts = split_axis(merge_axes(given.with_rank(count + 2), {1, 1, count}), 1,
                                    {groups, base.extent(1), numbers});
    return merge_axes(transpose(parts, {0, 1, 4, 2, 3}), {2, 1, 1, 1});
  };
  Integers counts(count + 2, 1);
  counts[0] = 2;
  Tensor samples = sample_at({.units = ops::GridUnits::kPixels},
                             merge_axes(split_axis(x, 1, {groups, Extent::open()}), counts),
                             reverse(by_tap(offsets, count) + base, {3}));
  if (op.has(4)) samples = samples * transpose(by_tap(op.input(4), 1), {0, 3, 1, 2});
  const AxisOrder order = image_order(4);
  const Tensor image =
      merge_axes(split_axis(samples, 0, {x.extent(0), groups}), {1, 2, 1, 1}).stored_in(order);
  const Tensor filters = unsqueeze(merge_axes(weights, {1, 1, count}), {2}).stored_in(order);
  Extents shape = offsets.extents();
  shape.erase(shape.begin() + 1);
  shape.push_back(weights.extent(0));
  const Tensor sums = builder.emit(ops::Conv2D{}, {image, filters, op.optional(3)},
                                   {open_extents(4), x.encoding()});
  op.give(with_channels_second(reshape(sums, shape)));
}

void map_col2im(Operator& op) {
  Builder& builder = op.builder();
  const Tensor x = op.input().with_rank(3);
  const Tensor size = op.input(1);
  const Tensor block = op.input(2);
  const auto count = static_cast<int>(known_length(size));
  const Windows windows(op, count);
  Tensor places = builder.integer(0);
  Tensors padded;
  Integers starts;
  for (int axis = 0; axis < count; ++axis) {
    const ops::WindowAxis moves = windows.axes[axis];
    const Tensor taps = element_of(block, axis);
    const Tensor extent = element_of(size, axis);
    const Tensor steps = builder.from_integers({extent, taps}, 1, [moves](auto of) {
      return Integers{moves
                          .sweep(checked_cast<std::int32_t>(of[0].at(0)),
                                 checked_cast<std::int32_t>(of[1].at(0)))
                          .output};
    });
    padded.push_back(unsqueeze(extent, {0}) + moves.before + moves.after);
    places = places * padded.back() +
             tap_places(moves, taps, axis, element_of(steps, 0), count + axis, 2 * count + 1);
    starts.push_back(moves.before);
  }
  const Tensor indexes = merge_axes(places, {count, count, 1});
  const Tensor updates =
      transpose(split_axis(x, 1, {Extent::open(), indexes.extent(0)}), {2, 3, 0, 1});
  const Tensor planes = builder.list({updates.extent(2), updates.extent(3)});
  const Tensor whole = concat(padded, 0);
  const Tensor sums = builder.emit(
      ops::ScatterNd{},
      {indexes, updates, concat({reduce(ReduceKind::kProduct, whole, {0}), planes}, 0)},
      {Extents{Extent::open(), updates.extent(2), updates.extent(3)}, x.encoding()});
  const Tensor image = reshape(transpose(sums, {1, 2, 0}).plain(), concat({planes, whole}, 0));
  Integers axes;
  for (int axis = 0; axis < count; ++axis) axes.push_back(axis + 2);
  const Tensor first = builder.integers(starts);
  op.give(slice(image, first, first + size, builder.integers(axes)));
}

/// The indexes count through the whole result.
void map_max_unpool(Operator& op) {
  Builder& builder = op.builder();
  const Tensor x = op.input();
  const Integers taps = op.integers("kernel_shape").value_or(Integers());
  const std::size_t count = taps.size();
  const Integers strides = op.integers("strides").value_or(Integers(count, 1));
  const Integers pads = op.integers("pads").value_or(Integers(2 * count));
  require(std::ssize(taps) + 2 == x.rank() && strides.size() == count && pads.size() == 2 * count,
          "its window does not fit an input of rank {}", x.rank());
  const auto unpooled = [=](auto of) {
    Integers shape = of[0];
    for (std::size_t i = 0; i < count; ++i) {
      const std::int64_t margin = std::int64_t{checked_cast<std::int32_t>(taps[i])} -
                                  checked_cast<std::int32_t>(pads[i]) -
                                  checked_cast<std::int32_t>(pads[count + i]);
      shape[i + 2] = checked_add(checked_mul(shape[i + 2] - 1, strides[i]), margin);
    }
    return shape;
  };
  const Tensor shape =
      op.has(2) ? op.input(2) : builder.from_integers({shape_of(x)}, x.rank(), unpooled);
  const Tensor zeros = reshape(fill(shape, number_like(0, x)), {Extent::open()});
  const Tensor written = builder.emit(ops::UpdateNd{}, {zeros, unsqueeze(op.input(1), {-1}), x},
                                      {zeros.shape(), x.encoding()});
  op.give(reshape(written, shape));
}

constexpr std::array kSamplingMappings{
    Mapping{"AffineGrid", map_affine_grid},
    Mapping{"Col2Im", map_col2im},
    Mapping{"DeformConv", map_deform_conv},
    Mapping{"GridSample", map_grid_sample},
    Mapping{"GridSample", map_grid_sample, kMicrosoft},
    Mapping{"MaxUnpool", map_max_unpool},
};

}  // namespace

std::span<const Mapping> sampling_mappings() { return kSamplingMappings; }

}  // namespace neurun::core::onnx
