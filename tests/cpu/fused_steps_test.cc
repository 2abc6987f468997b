// Runs of nodes that one loop computes, and float16 that is never widened in memory.
#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

const std::vector kOddFloats{NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 6e4F, 1e-6F};

ValueId cast_to(RandomGraph& g, ValueId x, DType dtype) {
  return g.add(ops::Cast{}, {x}, TensorType{dtype});
}

ValueId any_halves(RandomGraph& g, const Shape& shape) {
  return cast_to(g, g.any_input(shape), DType::kFloat16);
}

Shape with_some_ones(RandomGraph& g, Shape shape) {
  if (g.chance(40)) shape[g.between(0, shape.rank() - 1)] = 1;
  return shape;
}

TEST(CpuFusedSteps, HalfArithmetic) {
  const Differential test{
      60, {"Cast+Cast+sub+Cast", "Cast+floor+Cast"}, {DType::kFloat32}, kOddFloats};
  check_against_reference(test, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    using enum ops::UnaryKind;
    const Shape shape = g.any_shape();
    // Both come first, so that no chain takes in the cast of either.
    const auto pair_of = [&] {
      return std::vector{any_halves(g, with_some_ones(g, shape)),
                         any_halves(g, with_some_ones(g, shape))};
    };
    std::vector<ValueId> with_a_number{any_halves(g, shape), g.constant({DType::kFloat16}, {1.75})};
    if (g.chance(50)) std::swap(with_a_number[0], with_a_number[1]);
    const ops::Unary function{g.one_of({kAbs, kNeg, kCeil, kRound, kSquare, kSqrt})};
    return std::vector{
        g.add(ops::Binary{kSub}, pair_of()),
        g.add(ops::Binary{g.one_of({kAdd, kMul, kDiv, kMaximum, kMinimum})}, pair_of()),
        g.add(ops::Binary{g.one_of({kAdd, kSub, kDiv, kSquaredDifference})}, with_a_number),
        g.add(function, {any_halves(g, shape)}),
        g.add(ops::Unary{kFloor}, {any_halves(g, shape)}),
        g.add(ops::Unary{kClamp, g.clamp()}, {any_halves(g, shape)}),
        g.add(ops::Unary{.kind = kLeakyRelu, .alpha = 0.25F}, {any_halves(g, shape)})};
  });
}

TEST(CpuFusedSteps, HalvesAreComparedAndMovedAsTheyAre) {
  check_against_reference({25, {"compare"}, {DType::kFloat32}, kOddFloats}, [](RandomGraph& g) {
    const Shape shape{g.between(1, 9), g.between(1, 70)};
    const ValueId a = any_halves(g, shape);
    const ValueId b = g.chance(20) ? a : any_halves(g, with_some_ones(g, shape));
    const auto wide = [&](ValueId x) { return cast_to(g, x, DType::kFloat32); };
    const ValueId joined = g.add(ops::Concat{1}, {wide(a), wide(any_halves(g, shape))});
    std::vector results{
        cast_to(g, g.add(ops::Transpose{}, {joined, g.integers({1, 0})}), DType::kFloat16)};
    for (int kind = 0; kind < 6; ++kind) {
      const std::vector operands = g.chance(50) ? std::vector{a, b} : std::vector{wide(a), wide(b)};
      results.push_back(g.add(ops::Compare{static_cast<ops::CompareKind>(kind)}, operands,
                              TensorType{DType::kBool}));
    }
    return results;
  });
}

TEST(CpuFusedSteps, FoldsOfHalves) {
  const Differential test{40, {"fold sum", "fold max", "fold min"}, {DType::kFloat32}, {NAN, 0.5F}};
  check_against_reference(test, [](RandomGraph& g) {
    using enum ops::ReduceKind;
    const Shape shape{g.between(1, 3), g.between(1, g.one_of({5, 300})),
                      g.between(1, g.one_of({70, 700}))};
    const ValueId axes = g.one_of({g.integers({1}), g.integers({2}), g.integers({0, 2})});
    // With a second reader, the halves are a tensor of their own.
    std::vector<ValueId> results;
    for (const ops::ReduceKind kind : {g.one_of({kSum, kMean}), g.one_of({kMax, kMin})}) {
      const ValueId x = any_halves(g, shape);
      results.push_back(x);
      results.push_back(g.add(ops::Reduce{kind}, {cast_to(g, x, DType::kFloat32), axes}));
    }
    return results;
  });
}

TEST(CpuFusedSteps, SpelledOutConversions) {
  const Differential test{
      60, {"div+round+add+Cast", "Cast+sub+mul"}, {DType::kFloat32}, kOddFloats};
  check_against_reference(test, [](RandomGraph& g) {
    using enum DType;
    using enum ops::BinaryKind;
    const Shape shape = g.any_shape();
    const DType dtype = g.one_of({kInt8, kUInt8, kInt16, kUInt16});
    const Shape of_scales = g.one_of({Shape{}, Shape{shape.last()}, with_some_ones(g, shape)});
    std::vector<double> steps(of_scales.elements());
    for (double& step : steps) step = g.one_of({0x1p-6, 0.013, 4e-5});
    const ValueId scales = g.constant(floats(of_scales), steps);
    const auto shifted = [&](ops::BinaryKind kind, ValueId x) {
      const double zero = g.one_of({3.0, -100.0, 30000.0, 0.5});
      return g.chance(70) ? g.add(ops::Binary{kind}, {x, g.constant(floats({}), {zero})}) : x;
    };
    const ValueId quotient = g.add(ops::Binary{kDiv}, {g.any_input(shape), scales});
    const ValueId stored =
        cast_to(g, shifted(kAdd, g.add(ops::Unary{ops::UnaryKind::kRound}, {quotient})), dtype);
    const ValueId real =
        g.add(ops::Binary{kMul}, {shifted(kSub, cast_to(g, stored, kFloat32)), scales});
    return g.chance(70) ? std::vector{stored, real} : std::vector{real};
  });
}

TEST(CpuFusedSteps, ScaleAndShift) {
  check_against_reference({20, {"mul+add"}, {DType::kFloat32}, kOddFloats}, [](RandomGraph& g) {
    const ValueId scaled = g.add(ops::Binary{ops::BinaryKind::kMul},
                                 {g.any_input(g.any_shape()), g.any_constant(floats({}))});
    return std::vector{
        g.add(ops::Binary{ops::BinaryKind::kAdd, g.clamp()}, {scaled, g.any_constant(floats({}))})};
  });
}

}  // namespace
}  // namespace neurun::test
