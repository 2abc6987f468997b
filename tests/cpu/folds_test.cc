// Reductions of every kind and type, over any axes, and scatters that reduce.
#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/math/accumulate.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/gather.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// One axis is often long.
Shape shape_to_fold(RandomGraph& g, int longest) {
  Shape shape;
  for (int axis = g.between(1, 5); axis > 0; --axis) shape.push_back(g.between(1, 5));
  if (g.chance(70)) shape[g.between(0, shape.rank() - 1)] = g.between(6, longest);
  return shape;
}

ValueId some_axes(RandomGraph& g, ValueId x) {
  std::vector<std::int64_t> axes{g.between(-1, g.shape(x).rank() - 1)};
  for (int axis = 0; axis < g.shape(x).rank(); ++axis) {
    if (g.chance(30)) axes.push_back(axis);
  }
  return g.integers(axes);
}

TEST(CpuFolds, FloatsAndBytes) {
  using enum ops::ReduceKind;
  check_against_reference(
      {60, {"fold sum", "fold mean", "fold max", "fold min"}}, [](RandomGraph& g) {
        const ValueId x = g.any_input(shape_to_fold(g, 700));
        return std::vector{g.add(ops::Reduce{g.one_of({kSum, kMean}), g.chance(50)},
                                 {x, some_axes(g, x)}, g.encoding()),
                           g.add(ops::Reduce{g.one_of({kMax, kMin})}, {x, some_axes(g, x)})};
      });
}

TEST(CpuFolds, NanWinsAndProductsKeepIt) {
  using enum ops::ReduceKind;
  check_against_reference(
      {40, {"fold product", "fold argm"}, {DType::kFloat32}, {NAN}}, [](RandomGraph& g) {
        const ValueId x = g.any_input(shape_to_fold(g, 300));
        const ValueId shrunk =
            g.add(ops::Binary{ops::BinaryKind::kMul}, {x, g.constant(floats({}), {0.01})});
        const ValueId near_one = g.add(ops::Binary{}, {shrunk, g.constant(floats({}), {1})});
        const ValueId axis = g.integers({g.between(0, g.shape(x).rank() - 1)});
        return std::vector{
            g.add(ops::Reduce{kProduct}, {near_one, axis}),
            g.add(ops::Reduce{g.one_of({kMax, kMin})}, {x, some_axes(g, x)}),
            g.add(ops::ArgReduce{g.chance(50)}, {x, axis}, TensorType{DType::kInt64})};
      });
}

TEST(CpuFolds, Integers) {
  using enum ops::ReduceKind;
  using enum DType;
  check_against_reference({25, {}, {kInt8, kUInt8, kInt16, kInt32, kInt64}}, [](RandomGraph& g) {
    TensorType type{g.dtype(), shape_to_fold(g, 700)};
    if (g.dtype() == kInt16 && g.chance(50)) type.quant.scale = 0.001F;
    const ValueId x = g.input(type);
    const ValueId axis = g.integers({g.between(0, type.shape.rank() - 1)});
    std::vector results{
        g.add(ops::ArgReduce{g.chance(50)}, {x, axis}, TensorType{g.one_of({kInt32, kInt64})})};
    for (const ops::ReduceKind kind :
         {kSum, kMean, kMax, kMin, size_of(g.dtype()) < 4 ? kSum : kProduct})
      results.push_back(g.add(ops::Reduce{kind}, {x, some_axes(g, x)}));
    return results;
  });
}

TEST(CpuFolds, Bools) {
  using enum ops::ReduceKind;
  check_against_reference({30, {"fold any", "fold all"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId x = g.any_input(shape_to_fold(g, 300));
    const auto exceeds = [&](double bound) {
      return g.add(ops::Compare{ops::CompareKind::kGreater}, {x, g.constant(floats({}), {bound})},
                   TensorType{DType::kBool});
    };
    return std::vector{g.add(ops::Reduce{kAny}, {exceeds(1.95), some_axes(g, x)}),
                       g.add(ops::Reduce{kAll}, {exceeds(-1.95), some_axes(g, x)})};
  });
}

TEST(CpuFolds, SegmentsAndScatters) {
  using enum ops::ReduceKind;
  using enum DType;
  check_against_reference({20, {"update"}, {kFloat32, kInt32, kInt64}}, [](RandomGraph& g) {
    const int rows = g.between(1, 600);
    const int count = 1 + rows / 4;
    const int width = g.channels();
    const ValueId x = g.input({g.dtype(), {rows, width}});
    const auto places = [&](const Shape& shape, int lowest) {
      std::vector<double> chosen(rows);
      for (double& place : chosen) place = g.between(lowest, count - 1);
      return g.constant({g.one_of({kInt32, kInt64}), shape}, chosen);
    };
    return std::vector{
        g.add(ops::SegmentReduce{g.one_of({kSum, kProduct, kMax, kMin})},
              {x, places({rows}, -1), g.integers({count})}),
        g.add(ops::ScatterNd{}, {places({rows, 1}, 0), x, g.integers({count, width})}, g.type(x))};
  });
}

TEST(CpuFolds, LogSoftmax) {
  check_against_reference(
      {25, {"log softmax"}, {DType::kFloat32}, {NAN, -INFINITY, 300}}, [](RandomGraph& g) {
        const ValueId x = g.any_input({g.between(1, 30), g.between(1, g.one_of({70, 5000}))});
        return std::vector{g.add(ops::Softmax{g.one_of({1.0F, 2.5F}), -1, true}, {x})};
      });
}

}  // namespace
}  // namespace neurun::test
