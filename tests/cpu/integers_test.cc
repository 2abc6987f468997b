// Arithmetic, comparisons and tables on stored integers.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/error.h"
#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/order.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "support/comparison.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

const std::vector kIntegerTypes{DType::kInt8,  DType::kUInt8,  DType::kInt16, DType::kUInt16,
                                DType::kInt32, DType::kUInt32, DType::kInt64};

/// Of any bits, or from -3 to 68, which divide and shift in all the special ways.
ValueId any_integers(RandomGraph& g, const Shape& shape) {
  if (g.chance(40)) return g.input({g.dtype(), shape});
  const auto number = [&](double value) { return g.constant(floats({}), {value}); };
  const ValueId squares = g.add(ops::Unary{ops::UnaryKind::kSquare}, {g.input(floats(shape))});
  const ValueId scaled =
      g.add(ops::Binary{ops::BinaryKind::kMul}, {squares, number(g.one_of({2.0, 18.0}))});
  return g.add(ops::Cast{}, {g.add(ops::Binary{}, {scaled, number(-3.5)})}, TensorType{g.dtype()});
}

Shape whole_or_repeating(RandomGraph& g, Shape shape) {
  if (g.chance(40)) shape[shape.rank() - 1] = 1;
  return shape;
}

TEST(CpuIntegers, Arithmetic) {
  check_against_reference({12, {}, kIntegerTypes}, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    const Shape shape = g.any_shape();
    const ValueId a = any_integers(g, whole_or_repeating(g, shape));
    const ValueId b = any_integers(g, whole_or_repeating(g, shape));
    const ValueId odd = g.add(ops::Binary{kBitwiseOr}, {b, g.constant({g.dtype()}, {1})});
    std::vector<ValueId> results{g.add(ops::AddN{}, {a, a, a}),
                                 g.add(ops::Binary{kPow}, {a, g.constant({g.dtype()}, {3})})};
    for (const ops::BinaryKind kind :
         {kAdd, kSub, kMul, kMaximum, kMinimum, kSquaredDifference, kBitwiseAnd, kBitwiseXor,
          kLeftShift, kRightShift, kFloorDivOrZero}) {
      results.push_back(g.add(ops::Binary{kind}, {a, b}));
    }
    for (const ops::BinaryKind kind : {kDiv, kFloorDiv, kFloorMod, kTruncMod})
      results.push_back(g.add(ops::Binary{kind}, {a, odd}));
    for (const ops::UnaryKind kind :
         {ops::UnaryKind::kAbs, ops::UnaryKind::kNeg, ops::UnaryKind::kSign})
      results.push_back(g.add(ops::Unary{kind}, {a}));
    results.push_back(
        g.add(ops::Unary{ops::UnaryKind::kClamp, {-2.5F, g.one_of({7.5F, 3e9F})}}, {a}));
    return results;
  });
}

TEST(CpuIntegers, TheLowestIsDividedWithoutATrap) {
  check_against_reference({1, {}, {DType::kInt32, DType::kInt64}}, [](RandomGraph& g) {
    const ValueId lowest = g.add(ops::Binary{ops::BinaryKind::kMinimum},
                                 {g.input({g.dtype(), {70}}), g.constant({g.dtype()}, {-0x1p63})});
    const ValueId divisor = g.constant({g.dtype()}, {-1});
    return std::vector{g.add(ops::Binary{ops::BinaryKind::kDiv}, {lowest, divisor}),
                       g.add(ops::Binary{ops::BinaryKind::kFloorMod}, {lowest, divisor})};
  });
}

TEST(CpuIntegers, DividingByZeroIsAnError) {
  for (const DType dtype : kIntegerTypes) {
    TestGraph g;
    const TensorType type{dtype, {40}};
    const ValueId x = g.input(type);
    const ValueId magnitudes = g.add(ops::Unary{ops::UnaryKind::kAbs}, {x});
    const Model model = g.model({g.add(ops::Binary{ops::BinaryKind::kFloorMod}, {x, magnitudes})});
    const CompileSettings settings{.placement = {{make_cpu_backend(best_isa())}}};
    Bytes input(type.bytes(), std::byte{1});
    EXPECT_NO_THROW(run_guarded(model, {input}, settings));
    std::fill_n(input.rbegin(), size_of(dtype), std::byte{0});
    EXPECT_THROW(run_guarded(model, {input}, settings), Error);
  }
}

TEST(CpuIntegers, CompareAndSelect) {
  std::vector types = kIntegerTypes;
  types.push_back(DType::kBool);
  check_against_reference({8, {"compare", "select"}, types}, [](RandomGraph& g) {
    const Shape shape = g.any_shape();
    const ValueId a = any_integers(g, whole_or_repeating(g, shape));
    const ValueId b = any_integers(g, whole_or_repeating(g, shape));
    std::vector<ValueId> results;
    results.reserve(7);
    for (int kind = 0; kind < 6; ++kind) {
      results.push_back(g.add(ops::Compare{static_cast<ops::CompareKind>(kind)}, {a, b},
                              TensorType{DType::kBool}));
    }
    results.push_back(g.add(ops::Select{}, {results[2], a, b}, g.type(a)));
    return results;
  });
}

TEST(CpuIntegers, QuantizedOrder) {
  check_against_reference({15, {}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const TensorType type = g.chance(30) ? TensorType{DType::kInt16, g.any_shape(), {0.003F}}
                                         : g.encoding(g.any_shape());
    const ValueId a = g.input(type);
    const ValueId b = g.input(type.with_shape(whole_or_repeating(g, type.shape)));
    const ValueId rescaled = g.input({type.dtype, type.shape, {0.017F}});
    const TensorType flags{DType::kBool};
    const std::vector<ValueId> best =
        g.add_many(ops::TopK{}, {a, g.integers({g.between(1, type.shape.last())})},
                   {type, TensorType{DType::kInt32}});
    return std::vector{g.add(ops::Binary{ops::BinaryKind::kMaximum}, {a, b}),
                       g.add(ops::Binary{ops::BinaryKind::kMinimum}, {b, a}),
                       g.add(ops::Compare{ops::CompareKind::kGreater}, {a, b}, flags),
                       g.add(ops::Compare{ops::CompareKind::kLess}, {a, rescaled}, flags),
                       best[0],
                       best[1]};
  });
}

TEST(CpuIntegers, LogSoftmax) {
  check_against_reference({15, {"log softmax"}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const TensorType out{g.dtype(), {}, {1.0F / 16, g.dtype() == DType::kInt8 ? 127 : 255}};
    return std::vector{
        g.add(ops::Softmax{g.one_of({1.0F, 2.5F}), -1, true}, {g.any_input(g.any_shape())}, out)};
  });
}

TEST(CpuIntegers, Int16FunctionsAndPools) {
  check_against_reference({12, {}, {DType::kInt8}}, [](RandomGraph& g) {
    using enum ops::UnaryKind;
    const auto wide = [&](const Shape& shape = {}) {
      return TensorType{DType::kInt16, shape, {static_cast<float>(g.between(30, 300)) * 1e-6F}};
    };
    const ValueId x = g.input(wide({1, g.between(1, 9), g.between(1, 9), g.channels()}));
    const ops::Pool2D pool{g.one_of({ops::PoolKind::kMax, ops::PoolKind::kAverage}), 3, 2,
                           g.window(x, 3, 2, false), g.clamp()};
    return std::vector{
        g.add(ops::Unary{g.one_of({kTanh, kLogistic})}, {x},
              TensorType{DType::kInt16, {}, {0x1p-15F}}),
        g.add(ops::Unary{g.one_of({kAbs, kExp, kGelu, kLeakyRelu, kSqrt})}, {x}, wide()),
        g.add(ops::Quantize{}, {x}, g.encoding()),
        g.add(ops::Quantize{}, {g.any_input(g.shape(x))}, wide()),
        g.add(pool, {x}, g.chance(50) ? g.type(x) : wide())};
  });
}

TEST(CpuIntegers, Int16FromAndToFloats) {
  check_against_reference({20, {}, {DType::kFloat32}, {NAN, INFINITY, -3e38F}}, [](RandomGraph& g) {
    const TensorType type{DType::kInt16, {}, {g.one_of({0x1p-9F, 3e-5F}), g.one_of({0, -700})}};
    const ValueId stored = g.add(ops::Quantize{g.chance(50)}, {g.any_input(g.any_shape())}, type);
    return std::vector{stored, g.add(ops::Dequantize{}, {stored}, floats({}))};
  });
}

TEST(CpuIntegers, MatrixProductsWrapAround) {
  check_against_reference({15, {"wrapping"}, {DType::kInt32, DType::kInt64}}, [](RandomGraph& g) {
    const ops::BatchMatMul op{g.chance(50), g.chance(50)};
    const int depth = g.between(1, 70);
    const auto matrices = [&](bool is_depth_first) {
      const int other = g.between(1, 70);
      return TensorType{
          g.dtype(),
          {g.one_of({1, 2}), is_depth_first ? depth : other, is_depth_first ? other : depth}};
    };
    const ValueId left = g.input(matrices(op.transpose_a));
    const TensorType right = matrices(!op.transpose_b);
    std::vector<double> numbers(right.shape.elements());
    for (double& number : numbers) number = g.between(-99999, 99999);
    return std::vector{
        g.add(op, {left, g.chance(50) ? g.input(right) : g.constant(right, numbers)})};
  });
}

TEST(CpuIntegers, DivisionByOneNumber) {
  check_against_reference({15, {"div"}, {DType::kInt32, DType::kUInt32}}, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    const ValueId divisor =
        g.constant({g.dtype()}, {1.0 * g.between(1, g.one_of({99, INT32_MAX}))});
    const ValueId x = g.input({g.dtype(), {300}});
    const ValueId multiples =
        g.add(ops::Binary{kSub}, {x, g.add(ops::Binary{kTruncMod}, {x, divisor})});
    return std::vector{g.add(ops::Binary{kDiv}, {multiples, divisor}),
                       g.add(ops::Binary{kFloorDiv}, {x, divisor})};
  });
}

TEST(CpuIntegers, ArgOfLongAndOfOuterAxes) {
  check_against_reference({15, {"fold argm"}, {DType::kInt16, DType::kInt32}}, [](RandomGraph& g) {
    const Shape shape = g.chance(50) ? Shape{g.between(1, 3), g.between(2, 700), g.between(1, 3)}
                                     : Shape{g.between(1, 3), g.between(2, 9), g.between(1, 900)};
    return std::vector{g.add(ops::ArgReduce{g.chance(50)},
                             {any_integers(g, shape), g.integers({1})},
                             TensorType{g.one_of({DType::kInt32, DType::kInt64})})};
  });
}

TEST(CpuIntegers, Int16Resize) {
  check_against_reference({20, {"bilinear", "nearest"}, {DType::kInt8}}, [](RandomGraph& g) {
    const TensorType type{
        DType::kInt16, {g.between(1, 2), g.between(1, 9), g.between(1, 9), g.channels()}, {3e-4F}};
    const ValueId x = g.input(type);
    const ValueId size = g.integers({g.between(1, 20), g.between(1, 20)});
    return std::vector{g.add(ops::Resize{ops::ResizeKind::kNearest}, {x, size}),
                       g.add(ops::Resize{ops::ResizeKind::kBilinear, false, g.chance(50)},
                             {x, size}, TensorType{DType::kInt16, {}, {g.one_of({3e-4F, 2e-4F})}})};
  });
}

TEST(CpuIntegers, Int16Softmax) {
  check_against_reference({15, {"softmax int16"}, {DType::kInt8}}, [](RandomGraph& g) {
    const Shape shape{g.between(1, 5), g.between(1, g.one_of({9, 3000}))};
    const ValueId x = g.input({DType::kInt16, shape, {g.one_of({1e-6F, 1.6e-4F, 1e-3F, 0.3F})}});
    return std::vector{g.add(ops::Softmax{g.one_of({1.0F, 2.5F})}, {x},
                             TensorType{DType::kInt16, {}, {0x1p-15F}})};
  });
}

TEST(CpuIntegers, UnitLength) {
  check_against_reference({15, {"unit length"}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({g.between(1, 5), g.between(1, g.one_of({9, 900}))});
    const TensorType out{
        g.dtype(), {}, {g.one_of({1.0F / 128, 1e-3F}), g.dtype() == DType::kInt8 ? 0 : 128}};
    return std::vector{g.add(ops::L2Normalize{}, {x}, out)};
  });
}

TEST(CpuIntegers, ArgOfBools) {
  check_against_reference({8, {"argm"}, {DType::kBool}}, [](RandomGraph& g) {
    const ValueId x = any_integers(g, {g.between(1, 9), g.between(2, 70)});
    return std::vector{
        g.add(ops::ArgReduce{g.chance(50)}, {x, g.integers({1})}, TensorType{DType::kInt32})};
  });
}

}  // namespace
}  // namespace neurun::test
