#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/accumulate.h"
#include "ops/math/order.h"
#include "ops/math/random.h"
#include "ops/math/unary.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/update.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

ValueId any_indexes(RandomGraph& g, const Shape& shape, std::int64_t lowest, std::int64_t highest) {
  std::vector<double> chosen(shape.elements());
  for (double& index : chosen) index = g.between(lowest, highest);
  return g.constant({g.one_of({DType::kInt32, DType::kInt64}), shape}, chosen);
}

std::optional<ops::ReduceKind> any_update_kind(RandomGraph& g) {
  using enum ops::ReduceKind;
  return g.is_float() && g.chance(70) ? std::optional(g.one_of({kSum, kMax, kMin})) : std::nullopt;
}

/// Floats, or integers of which many are equal.
ValueId floats_or_integers(RandomGraph& g, const Shape& shape) {
  const ValueId x = g.any_input(shape);
  return g.chance(50)
             ? x
             : g.add(ops::Cast{}, {x}, TensorType{g.one_of({DType::kInt32, DType::kInt64})});
}

TEST(CpuIndexing, ByElement) {
  check_against_reference({25, {"pick", "update"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input(g.any_shape());
    Shape shape = g.shape(x);
    const int axis = g.between(0, shape.rank() - 1);
    const std::int64_t extent = shape[axis];
    for (int each = 0; each < shape.rank(); ++each)
      shape[each] = g.between(1, each == axis ? 40 : shape[each]);
    const ValueId indexes = any_indexes(g, shape, -extent, extent - 1);
    const ValueId updates = g.input(g.type(x).with_shape(shape));
    return std::vector{g.add(ops::GatherElements{axis}, {x, indexes}),
                       g.add(ops::UpdateElements{axis, any_update_kind(g)}, {x, indexes, updates})};
  });
}

TEST(CpuIndexing, ByRow) {
  check_against_reference({25, {"pick", "update"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({3, g.between(3, 5), g.between(3, 9), g.between(1, 2)});
    const ValueId indexes = any_indexes(g, {3, g.between(1, 400), g.between(1, 2)}, -3, 2);
    const ValueId rows = g.add(ops::GatherNd{0, true}, {x, indexes});
    return std::vector{
        rows, g.add(ops::GatherNd{1, true}, {x, indexes}),
        g.add(ops::UpdateNd{any_update_kind(g)}, {x, indexes, g.input(g.type(rows))})};
  });
}

TEST(CpuIndexing, ReverseSequence) {
  check_against_reference({15, {"pick"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({g.between(1, 9), g.between(1, 9), g.between(1, 9)});
    const int time = g.between(0, 2);
    const int batch = (time + g.between(1, 2)) % 3;
    const ValueId lengths = any_indexes(g, {g.shape(x)[batch]}, 0, g.shape(x)[time]);
    return std::vector{g.add(ops::ReverseSequence{time, batch}, {x, lengths})};
  });
}

TEST(CpuIndexing, TopK) {
  const Differential test{
      60, {"top_k"}, {DType::kFloat32}, {NAN, INFINITY, -INFINITY, 0.0F, -0.0F}};
  check_against_reference(test, [](RandomGraph& g) {
    const int length = g.between(1, g.one_of({8, 100, 3000}));
    const ValueId x = floats_or_integers(g, {g.between(1, 5), length});
    const int k = g.between(1, g.one_of({std::min(length, 10), length}));
    return g.add_many(ops::TopK{.smallest = g.chance(50)}, {x, g.integers({k})},
                      {g.type(x), TensorType{g.one_of({DType::kInt32, DType::kInt64})}});
  });
}

TEST(CpuIndexing, RunningSums) {
  check_against_reference({40, {"running_sum"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId x = floats_or_integers(g, g.any_shape());
    const ValueId axis = g.integers({g.between(-1, g.shape(x).rank() - 1)});
    return std::vector{
        g.add(ops::Cumulative{.exclusive = g.chance(50), .reverse = g.chance(50)}, {x, axis})};
  });
}

TEST(CpuIndexing, FillWithAComputedValue) {
  check_against_reference({10}, [](RandomGraph& g) {
    const ValueId value = g.any_input({});
    const ValueId shape = g.integers({g.between(1, 5), g.between(1, 300)});
    return std::vector{g.add(ops::Fill{}, {shape, value}, g.type(value))};
  });
}

TEST(CpuIndexing, MovesOfEachElementSize) {
  using enum DType;
  check_against_reference({20, {"copy"}, {kUInt8, kInt16, kInt32, kInt64}}, [](RandomGraph& g) {
    const TensorType type{g.dtype(),
                          {g.between(1, 3), g.between(1, 300), g.between(1, g.one_of({4, 40}))}};
    const ValueId x = g.input(type);
    const ValueId turned = g.add(ops::Transpose{}, {x, g.integers({0, 2, 1})});
    const ValueId column = g.input(type.with_shape({type.shape[1], 1}));
    return std::vector{
        turned, g.add(ops::Transpose{}, {g.input(g.type(turned)), g.integers({0, 2, 1})}),
        g.add(ops::Reverse{}, {x, g.integers({2})}),
        g.add(ops::BroadcastTo{}, {column, g.integers({type.shape[1], g.between(2, 40)})}),
        g.add(ops::Dilate{},
              {x, g.integers({1, 2, g.between(1, 3)}), g.constant({g.dtype()}, {7})})};
  });
}

TEST(CpuIndexing, RandomNumbers) {
  check_against_reference({20, {"random"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const TensorType integers{DType::kInt64};
    const ValueId seeds = g.add(ops::Cast{}, {g.any_input({2})}, integers);
    const ValueId position = g.chance(50) ? kOmitted : g.constant(integers, {0x1p32 - 9});
    const ValueId shape = g.integers({g.between(1, 3), g.between(1, 2000)});
    return g.add_many(ops::Random{g.chance(70)}, {seeds, position, shape}, {floats({}), integers});
  });
}

TEST(CpuIndexing, UpdatesInPlace) {
  check_against_reference({10, {"update"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const auto negated = [&](ValueId x) { return g.add(ops::Unary{ops::UnaryKind::kNeg}, {x}); };
    const ValueId x = negated(g.any_input({9, g.between(1, 40)}));
    const ValueId updates = g.chance(30) ? x : g.input(g.type(x));
    return std::vector{negated(
        g.add(ops::UpdateNd{any_update_kind(g)}, {x, any_indexes(g, {9, 1}, 0, 8), updates}))};
  });
}

TEST(CpuIndexing, WithinEachRow) {
  check_against_reference({10, {"gather"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({2, 3, g.between(5, 40)});
    return std::vector{
        g.add(ops::GatherElements{-1}, {x, any_indexes(g, {2, 3, g.between(1, 40)}, -5, 4)})};
  });
}

}  // namespace
}  // namespace neurun::test
