#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cpu_info.h"
#include "cpu/differential.h"
#include "ops/math/reduce.h"
#include "ops/nn/resize.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

ValueId padded(RandomGraph& g, ValueId x, ops::PadMode mode, bool only_image_axes) {
  const Shape shape = g.shape(x);
  std::vector<std::int64_t> amounts;
  for (int i = 0; i < 2 * shape.rank(); ++i) {
    const std::int64_t most = mode == ops::PadMode::kConstant ? 2 : shape[i / 2] - 1;
    amounts.push_back(
        only_image_axes && (i < 2 || i > 5) ? 0 : g.between(0, std::min<std::int64_t>(most, 3)));
  }
  const ValueId fill = g.chance(70) ? kOmitted : g.any_constant(g.type(x).with_shape({}));
  return g.add(ops::Pad{mode}, {x, g.integers({shape.rank(), 2}, amounts), fill});
}

ValueId transposed(RandomGraph& g, ValueId x) {
  std::vector<std::int64_t> order(g.shape(x).rank());
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t& axis : order) std::swap(axis, order[g.between(0, std::ssize(order) - 1)]);
  return g.add(ops::Transpose{}, {x, g.integers(order)});
}

ValueId sliced(RandomGraph& g, ValueId x) {
  std::vector<std::int64_t> begins;
  std::vector<std::int64_t> ends;
  std::vector<std::int64_t> steps;
  for (const std::int64_t extent : g.shape(x)) {
    begins.push_back(g.between(0, extent - 1));
    steps.push_back(g.one_of({1, 1, 1, 2, -1}));
    ends.push_back(steps.back() > 0 ? g.between(begins.back() + 1, extent) : -extent - 1);
  }
  const std::uint32_t shrink = steps[0] > 0 && steps.size() > 1 && g.chance(30) ? 1 : 0;
  return g.add(ops::StridedSlice{.shrink_mask = shrink},
               {x, g.integers(begins), g.integers(ends), g.integers(steps)});
}

std::vector<ValueId> split(RandomGraph& g, ValueId x) {
  const int axis = g.chance(60) ? g.shape(x).rank() - 1 : g.between(0, g.shape(x).rank() - 1);
  if (g.shape(x)[axis] == 1) return {x};
  return g.add_many(ops::Split{},
                    {x, g.integers({axis}), g.integers({g.between(1, g.shape(x)[axis] - 1), -1})},
                    {g.type(x), g.type(x)});
}

TEST(CpuNetworks, Copies) {
  check_against_reference({50}, [](RandomGraph& g) {
    using enum ops::PadMode;
    const ValueId x = g.any_input(g.any_shape());
    const ValueId y = g.input(g.type(x));
    const int axis = g.between(0, g.shape(x).rank() - 1);
    std::vector<ValueId> outputs = split(g, x);
    const ValueId packed = g.add(ops::Pack{axis}, {x, y, x});
    const std::vector<ValueId> unpacked =
        g.add_many(ops::Unpack{axis}, {packed}, std::vector(3, g.type(x)));
    outputs.insert(outputs.end(), {padded(g, x, g.one_of({kConstant, kReflect, kSymmetric}), false),
                                   transposed(g, x), sliced(g, x), packed, unpacked[1],
                                   g.add(ops::Concat{axis}, {x, y}),
                                   g.add(ops::Reshape{}, {x, g.integers({-1})})});
    return outputs;
  });
}

TEST(CpuNetworks, BlocksOfPixels) {
  check_against_reference({10}, [](RandomGraph& g) {
    const int block = g.between(1, 3);
    const ValueId x =
        g.any_input({g.between(1, 2), block * std::int64_t{2}, block * std::int64_t{3},
                     std::int64_t{block} * block * g.between(1, 5)});
    return std::vector{g.add(ops::DepthToSpace{block}, {x}), g.add(ops::SpaceToDepth{block}, {x})};
  });
}

/// One more operation on the images so far. They all have one height and width.
ValueId grow(RandomGraph& g, const std::vector<ValueId>& images) {
  const auto pick = [&] {
    return images[std::max(g.between(0, std::ssize(images) - 1),
                           g.between(0, std::ssize(images) - 1))];
  };
  const ValueId x = pick();
  const Shape shape = g.shape(x);
  switch (g.between(0, 7)) {
    case 0:
      return g.conv(x, g.between(1, 24), g.one_of({1, 3}), g.one_of({1, 3}), RandomGraph::same());
    case 1:
      return g.depthwise(x, 3, 3, RandomGraph::same());
    case 2:
      return g.activation(x);
    case 3:
      return g.binary(ops::BinaryKind::kAdd, x,
                      g.conv(pick(), static_cast<int>(shape[3]), 1, 1, {}));
    case 4:
      return g.add(ops::Reshape{},
                   {g.add(ops::Reshape{}, {x, g.integers({-1, g.chance(50) ? shape[3] : 1})}),
                    g.integers({shape.begin(), shape.end()})});
    case 5: {
      const std::vector<ValueId> parts = split(g, x);
      const bool is_image = g.shape(parts[0]).product(0, 3) == shape.product(0, 3);
      return is_image ? parts[g.between(0, std::ssize(parts) - 1)] : g.activation(x);
    }
    default: {
      std::vector<ValueId> parts{x, pick(), pick()};
      parts.resize(g.between(2, 3));
      return shape[3] < 60 ? g.add(ops::Concat{3}, parts) : g.activation(x);
    }
  }
}

TEST(CpuNetworks, ValuesThatShareMemory) {
  check_against_reference({100, {"conv 1x1+add"}}, [](RandomGraph& g) {
    std::vector<ValueId> images{
        g.any_input({g.between(1, 2), g.between(1, 6), g.between(1, 6), g.between(1, 20)})};
    for (int nodes = g.between(3, 14); nodes > 0; --nodes) images.push_back(grow(g, images));
    const ValueId last = images.back();
    return std::vector{g.chance(50) ? last : g.activation(last),
                       images[g.between(0, std::ssize(images) - 1)]};
  });
}

TEST(CpuNetworks, PaddingBeforeWindows) {
  check_against_reference({40}, [](RandomGraph& g) {
    const ValueId x = g.any_input({1, g.between(3, 9), g.between(3, 9), g.between(1, 12)});
    const ValueId image = padded(g, g.conv(x, 9, 1, 1, {}), ops::PadMode::kConstant, true);
    return std::vector{g.conv(image, 5, 3, 3, g.window(image, 3, 3)),
                       g.depthwise(image, 3, 3, g.window(image, 3, 3)), g.pool(image)};
  });
}

TEST(CpuNetworks, TransposesRoundOtherOperations) {
  check_against_reference({60}, [](RandomGraph& g) {
    const Shape shape{g.between(1, 3), g.between(1, 5), g.between(1, 5), g.between(1, 9)};
    const auto to_planes = [&](ValueId x) {
      return g.add(ops::Transpose{}, {x, g.integers({0, 3, 1, 2})});
    };
    const ValueId first = to_planes(g.any_input(shape));
    ValueId x = g.activation(first);
    for (int nodes = g.between(0, 3); nodes > 0; --nodes) {
      ValueId other = g.chance(50) ? g.any_constant(g.encoding({shape[3], 1, 1})) : first;
      if (g.chance(50)) other = to_planes(g.any_input(shape));
      x = g.binary(ops::BinaryKind::kSub, x, other);
    }
    if (g.chance(30)) x = g.add(ops::Concat{g.between(0, 3)}, {x, to_planes(g.any_input(shape))});
    const ValueId back =
        g.chance(70) ? g.add(ops::Transpose{}, {x, g.integers({0, 2, 3, 1})}) : transposed(g, x);
    return std::vector{g.chance(50) ? back : g.activation(back)};
  });
}

ValueId next_large_layer(RandomGraph& g, ValueId x) {
  switch (g.between(0, 5)) {
    case 0:
      return g.conv(x, g.between(20, 40), 1, 1, {});
    case 1:
      return g.pool(x);
    case 2:
      return g.add(ops::Resize{.half_pixel = g.chance(50)},
                   {x, g.integers({g.between(40, 90), 70})});
    case 3:
      return g.conv(x, g.between(2, 9), 3, 1, g.window(x, 3, 1));
    default:
      return g.depthwise(x, 3, 3, g.window(x, 3, 3));
  }
}

TEST(CpuNetworks, DepthFirst) {
  check_against_reference({8, {"conv 1x1 > depthwise 3x3"}}, [](RandomGraph& g) {
    // Large enough that the images between the layers, of 30 channels, fill half of this cache.
    const double pixels = static_cast<double>(l2_cache_bytes()) / 2 / 30 / (g.is_float() ? 4 : 1);
    const auto side = static_cast<int>(std::sqrt(pixels));
    ValueId x = g.any_input({g.chance(80) ? 1 : 2, side + g.between(0, 9), side, g.between(2, 5)});
    if (g.chance(30))
      x = g.binary(ops::BinaryKind::kMul, x, g.any_input({g.shape(x)[0], 1, 1, g.shape(x)[3]}));
    x = g.depthwise(g.conv(x, g.between(30, 40), 1, 1, {}), 3, 3,
                    RandomGraph::same(g.one_of({1, 1, 2})));
    for (int layers = g.between(1, 3); layers > 0; --layers) {
      x = next_large_layer(g, x);
      if (g.chance(25)) x = g.activation(x);
      if (g.chance(25)) x = g.binary(ops::BinaryKind::kAdd, x, g.any_input(g.shape(x)));
    }
    if (g.is_float() || g.chance(70)) return std::vector{x};
    return std::vector{g.add(ops::ArgReduce{}, {x, g.integers({3})}, TensorType{DType::kInt64})};
  });
}

}  // namespace
}  // namespace neurun::test
