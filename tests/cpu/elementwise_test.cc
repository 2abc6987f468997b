#include <gtest/gtest.h>

#include <numeric>

#include <cmath>
#include <numbers>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "cpu/differential.h"
#include "exec/instance.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/normalize.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/reshape.h"
#include "tensor/values.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// A shape that broadcasts to `full`.
Shape narrowed(RandomGraph& g, Shape full) {
  for (int axis = 0; axis < full.rank(); ++axis) {
    if (g.chance(35)) full[axis] = 1;
  }
  while (full.rank() > 0 && g.chance(25)) full.erase(0);
  return full;
}

ops::BinaryKind any_binary_kind(RandomGraph& g) {
  using enum ops::BinaryKind;
  return g.is_float() ? g.one_of({kAdd, kSub, kMul, kMaximum, kMinimum, kSquaredDifference})
                      : g.one_of({kAdd, kSub, kMul});
}

TEST(CpuElementwise, BroadcastArithmetic) {
  check_against_reference({120}, [](RandomGraph& g) {
    Shape shape = g.any_shape();
    if (g.chance(15)) shape.insert(0, 70);
    const ValueId a = g.any_input(g.chance(70) ? shape : narrowed(g, shape));
    const ValueId b = g.any_input(narrowed(g, shape));
    return std::vector{g.binary(any_binary_kind(g), a, b)};
  });
}

TEST(CpuElementwise, DivisionAndPrelu) {
  check_against_reference({40, {}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId a = g.any_input(g.any_shape());
    const ValueId b = g.any_input(narrowed(g, g.shape(a)));
    return std::vector{g.binary(ops::BinaryKind::kDiv, a, b),
                       g.add(ops::Binary{ops::BinaryKind::kPrelu}, {a, b})};
  });
}

TEST(CpuElementwise, EightBitsByRealValue) {
  check_against_reference({40, {}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    const ValueId a = g.any_input(g.any_shape());
    const ValueId b = g.any_input(narrowed(g, g.shape(a)));
    return std::vector{g.add(ops::Binary{g.one_of({kMaximum, kMinimum, kSquaredDifference})},
                             {b, a}, g.encoding()),
                       g.add(ops::Binary{kPrelu}, {a, b}, g.encoding())};
  });
}

TEST(CpuElementwise, Int16) {
  check_against_reference({60, {}, {DType::kInt8}}, [](RandomGraph& g) {
    const auto wide = [&](const Shape& shape = {}) {
      return TensorType{DType::kInt16, shape, {static_cast<float>(g.between(1, 300)) * 1e-6F}};
    };
    const ValueId a = g.input(wide(g.any_shape()));
    const ValueId b = g.input(wide(narrowed(g, g.shape(a))));
    const ops::Binary op{any_binary_kind(g), g.clamp()};
    return std::vector{g.add(op, {a, b}, wide()), g.add(op, {b, a}, wide()),
                       g.add(ops::Quantize{}, {a}, wide()),
                       g.add(ops::Unary{ops::UnaryKind::kClamp, g.clamp()}, {a}, wide())};
  });
}

TEST(CpuElementwise, CompareAndSelect) {
  check_against_reference({60, {"compare", "select"}}, [](RandomGraph& g) {
    const Shape shape = g.any_shape();
    const auto some = [&](const TensorType& type) {
      return g.input(type.with_shape(narrowed(g, shape)));
    };
    const ValueId holds = g.add(ops::Compare{static_cast<ops::CompareKind>(g.between(0, 5))},
                                {some(floats({})), some(floats({}))}, TensorType{DType::kBool});
    const TensorType chosen = g.encoding();
    return std::vector{g.add(ops::Select{}, {holds, some(chosen), some(chosen)}, chosen)};
  });
}

TEST(CpuElementwise, Formulas) {
  check_against_reference({15, {}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int channels = g.channels();
    const ValueId x = g.any_input({g.between(1, 2), g.between(2, 6), g.between(2, 6), channels});
    const auto terms = [&] {
      return g.chance(25) ? kOmitted : g.any_constant(floats({g.one_of({1, channels})}));
    };
    const ValueId exponent = g.constant(floats({}), {g.one_of({2.0, 3.0})});
    return std::vector{g.add(ops::L2Normalize{g.between(-3, 3)}, {x}),
                       g.add(ops::RmsNorm{}, {x, terms()}),
                       g.add(ops::InstanceNorm{.clamp = g.clamp()}, {x, terms(), terms()}),
                       g.add(ops::Softmax{g.one_of({1.0F, 3.0F}), g.between(-3, 3), true}, {x}),
                       g.add(ops::AddN{}, {x, g.input(g.type(x)), x}),
                       g.add(ops::Binary{ops::BinaryKind::kPow}, {x, exponent})};
  });
}

TEST(CpuElementwise, NormalizationOverPixels) {
  check_against_reference({24, {"instance norm"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int channels = g.channels();
    const ValueId noise =
        g.any_input({g.between(1, 2), g.between(1, 2), g.between(20, 700), channels});
    const ValueId x = g.add(ops::Binary{}, {noise, g.any_constant(floats({channels}), 10)});
    const auto terms = [&] {
      return g.chance(25) ? kOmitted : g.any_input({g.one_of({1, channels})});
    };
    const int groups = g.one_of({0, 0, 1, std::gcd(channels, 12)});
    return std::vector{
        g.add(ops::InstanceNorm{.clamp = g.clamp(), .groups = groups}, {x, terms(), terms()})};
  });
}

TEST(CpuElementwise, NormalizationOverPixelsAsArithmetic) {
  check_against_reference({12, {"instance norm"}, {DType::kFloat32}}, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    const ValueId x =
        g.any_input({g.between(1, 2), g.between(1, 2), g.between(20, 70), g.channels()});
    const ValueId axes = g.chance(50) ? g.integers({-2}) : g.integers({g.between(0, 1), 2});
    const auto mean = [&](ValueId of) {
      return g.add(ops::Reduce{ops::ReduceKind::kMean, true}, {of, axes});
    };
    const ValueId centred = g.add(ops::Binary{kSub}, {x, mean(x)});
    const ValueId power =
        g.add(ops::Binary{kAdd},
              {mean(g.add(ops::Binary{kMul}, {centred, centred})), g.constant(floats({}), {0.1})});
    return std::vector{
        g.add(ops::Binary{kDiv}, {centred, g.add(ops::Unary{ops::UnaryKind::kSqrt}, {power})})};
  });
}

TEST(CpuElementwise, Chains) {
  check_against_reference({60, {"logistic+mul"}}, [](RandomGraph& g) {
    Shape shape = g.any_shape();
    if (g.chance(15)) shape.insert(0, 40);
    ValueId x = g.any_input(shape);
    for (int steps = g.between(1, 5); steps > 0; --steps) {
      if (g.chance(40)) {
        x = g.activation(x);
      } else if (g.chance(20)) {
        const ValueId gate = g.add(ops::Unary{ops::UnaryKind::kLogistic}, {x}, g.encoding());
        x = g.add(ops::Binary{ops::BinaryKind::kMul}, {x, gate}, g.encoding());
      } else {
        const TensorType other = g.encoding(narrowed(g, shape));
        x = g.binary(any_binary_kind(g), x, g.chance(50) ? g.input(other) : g.any_constant(other));
      }
    }
    return std::vector{x};
  });
}

TEST(CpuElementwise, Conversions) {
  check_against_reference({40, {}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const Shape shape = g.any_shape();
    const ValueId stored = g.any_input(shape);
    const TensorType other_sign{
        g.dtype() == DType::kInt8 ? DType::kUInt8 : DType::kInt8, {}, {0.02F, 7}};
    const ValueId real = g.add(ops::Dequantize{}, {stored}, floats({}));
    return std::vector{
        g.add(ops::Quantize{}, {g.input(floats(shape))}, g.encoding()),
        g.add(ops::Quantize{}, {stored}, other_sign),
        g.add(ops::Dequantize{}, {stored}, floats({})), g.add(ops::Cast{}, {stored}, floats({})),
        g.add(ops::Quantize{}, {g.add(ops::Unary{ops::UnaryKind::kTanh}, {real})}, g.encoding())};
  });
}

TEST(CpuElementwise, IntegersAndBools) {
  check_against_reference({40, {}, {DType::kFloat32}}, [](RandomGraph& g) {
    using enum ops::BinaryKind;
    const Shape shape = g.any_shape();
    const TensorType type{g.one_of({DType::kInt32, DType::kInt64}), shape};
    const auto some = [&](const Shape& of) {
      const ValueId scaled = g.add(
          ops::Binary{kMul}, {g.input(floats(of)), g.constant(floats({}), {g.one_of({4.0, 4e9})})});
      return g.add(ops::Cast{}, {scaled}, type);
    };
    const ValueId a = some(shape);
    const ValueId b = some(narrowed(g, shape));
    const ops::Binary op{
        g.one_of({kAdd, kSub, kMul, kMaximum, kMinimum, kBitwiseAnd, kBitwiseXor})};
    const TensorType flags{DType::kBool};
    const ValueId is_less = g.add(ops::Compare{ops::CompareKind::kLess}, {a, b}, flags);
    const ValueId is_zero =
        g.add(ops::Unary{ops::UnaryKind::kLogicalNot}, {g.add(ops::Cast{}, {b}, flags)});
    const ValueId holds =
        g.add(ops::Binary{g.one_of({kLogicalAnd, kLogicalOr})}, {is_zero, is_less});
    return std::vector{
        g.add(op, {a, b}), g.add(op, {b, a}), g.add(ops::Select{}, {holds, a, b}, type),
        g.add(ops::Unary{g.one_of({ops::UnaryKind::kAbs, ops::UnaryKind::kNeg})}, {a}),
        g.add(ops::Binary{g.one_of({kDiv, kFloorMod})}, {a, g.constant(type.with_shape({}), {3})})};
  });
}

TEST(CpuElementwise, Casts) {
  const Differential test{.cases = 150,
                          .dtypes = {DType::kFloat32},
                          .oddities = {0, NAN, -INFINITY, 300.5F, -4e4F, 3e9F, 1e19F}};
  check_against_reference(test, [](RandomGraph& g) {
    const auto any_type = [&] {
      using enum DType;
      return TensorType{
          g.one_of({kFloat32, kFloat64, kInt8, kUInt8, kInt16, kInt32, kInt64, kBool})};
    };
    const ValueId first = g.add(ops::Cast{}, {g.any_input(g.any_shape())}, any_type());
    return std::vector{g.add(ops::Cast{}, {first}, any_type())};
  });
}

/// Runs the graph, which has one input of floats and gives floats.
std::vector<float> apply(const Model& model, const std::vector<float>& x,
                         std::shared_ptr<const Backend> backend) {
  Instance execution(
      std::make_shared<CompiledModel>(model, CompileSettings{{{std::move(backend)}}}));
  const Argument argument{Shape{std::ssize(x)}, reinterpret_cast<const std::byte*>(x.data())};
  execution.run(0, {&argument, 1});
  const std::span<const float> y = execution.output(0, 0).as<float>();
  return {y.begin(), y.end()};
}

std::vector<float> numbers_of_every_size() {
  std::vector<float> x{0,    -0.0F, 0.5F,  1.5F, 2.5F,     -2.5F,    88.5F,
                       -100, 65519, 65520, NAN,  INFINITY, -INFINITY};
  for (int step = -1400; step < 1260; step += 3) {
    x.push_back(std::exp2(static_cast<float>(step) / 10));
    x.push_back(-x.back());
  }
  for (int step = -2000; step < 2000; ++step) x.push_back(static_cast<float>(step) / 100);
  for (int step = 1; step < 200000; step += 1 + step / 100)
    x.push_back(static_cast<float>(step * std::numbers::pi / 2));
  return x;
}

/// Within `floor`, and so many units in the last place.
void expect_accurate(const std::function<ValueId(TestGraph&, ValueId)>& build, double floor,
                     double units = 4, const std::vector<float>& x = numbers_of_every_size()) {
  TestGraph g;
  const Model model = g.model({build(g, g.input(floats({std::ssize(x)})))});
  std::vector<float> flushed = x;  // As a run sees them.
  std::ranges::transform(x, flushed.begin(), [](float value) {
    return std::fpclassify(value) == FP_SUBNORMAL ? value * 0 : value;
  });
  const std::vector<float> want = apply(model, flushed, make_reference_backend());
  for (const Isa isa : usable_isas()) {
    const std::vector<float> got = apply(model, flushed, make_cpu_backend(isa));
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
      ASSERT_TRUE(std::isfinite(want[i])) << got[i] << " of " << x[i] << " on " << to_string(isa);
      ASSERT_NEAR(got[i], want[i], floor + units * 0x1p-23 * std::abs(want[i]))
          << "of " << x[i] << " on " << to_string(isa);
    }
  }
}

TEST(CpuElementwise, FunctionsAreAccurateEverywhere) {
  using enum ops::UnaryKind;
  for (const ops::UnaryKind kind :
       {kAcos,  kAsin,  kAtan, kCeil,     kCos,       kElu,  kErf,    kExp,
        kExpm1, kFloor, kGelu, kGeluTanh, kHardSwish, kLog,  kLog1p,  kLogistic,
        kRound, kRsqrt, kSign, kSin,      kSoftplus,  kSqrt, kSquare, kTanh}) {
    SCOPED_TRACE(to_string(kind));
    const bool is_gated = kind == kGelu || kind == kGeluTanh || kind == kHardSwish;
    std::vector<float> numbers = numbers_of_every_size();
    if (is_gated) std::erase(numbers, -INFINITY);  // Their formulas multiply it by zero.
    expect_accurate([&](TestGraph& g, ValueId x) { return g.add(ops::Unary{kind}, {x}); },
                    is_gated ? 5e-7 : 2e-38, 4, numbers);
  }
}

TEST(CpuElementwise, RareFunctionsAreAccurateEverywhere) {
  using enum ops::UnaryKind;
  for (const ops::UnaryKind kind : {kAcosh, kAsinh, kAtanh, kCosh, kSinh, kTan}) {
    SCOPED_TRACE(to_string(kind));
    expect_accurate([&](TestGraph& g, ValueId x) { return g.add(ops::Unary{kind}, {x}); }, 2e-38,
                    6);
  }
}

TEST(CpuElementwise, FunctionsOfHalvesAreWithinTheLastPlace) {
  using enum ops::UnaryKind;
  std::vector<float> numbers(1U << 16U);
  for (std::uint16_t bits = 0; float& number : numbers) number = half_to_float(bits++);
  std::erase(numbers, -INFINITY);  // The formula of hard swish multiplies it by zero.
  for (const ops::UnaryKind kind : {kCos, kExp, kHardSwish, kLogistic, kRsqrt, kSin, kTanh}) {
    SCOPED_TRACE(to_string(kind));
    const auto of_halves = [&](TestGraph& g, ValueId x) {
      const ValueId half = g.add(ops::Cast{}, {x}, TensorType{DType::kFloat16});
      return g.add(ops::Cast{}, {g.add(ops::Unary{kind}, {half})}, floats({}));
    };
    expect_accurate(of_halves, 0x1p-24, 0x1p13, numbers);
  }
}

TEST(CpuElementwise, SoftmaxOfHalvesIsWithinTheLastPlace) {
  const auto of_halves = [](TestGraph& g, ValueId x) {
    const ValueId half = g.add(ops::Cast{}, {x}, TensorType{DType::kFloat16});
    // The reshape ends the chain that the cast begins.
    const ValueId rows = g.add(ops::Reshape{}, {half, g.integers({3, -1})});
    return g.add(ops::Cast{}, {g.add(ops::Softmax{1.5F}, {rows})}, floats({}));
  };
  std::mt19937 random(seed());
  for (const std::size_t columns : {16, 17, 31, 100, 4096}) {
    std::vector<float> numbers(3 * columns);
    for (float& number : numbers) number = std::normal_distribution<float>(0, 3)(random);
    numbers[random() % columns] = NAN;
    numbers[columns + random() % columns] = -INFINITY;
    expect_accurate(of_halves, 0x1p-24, 0x1p13, numbers);
  }
}

TEST(CpuElementwise, FakeQuantIsExact) {
  for (const ops::FakeQuant& op : {ops::FakeQuant{-1.1F, 1.5F}, ops::FakeQuant{0, 7.5F, 4},
                                   ops::FakeQuant{-20, -3, 16, true}}) {
    expect_accurate([&](TestGraph& g, ValueId x) { return g.add(op, {x}); }, 0, 0);
  }
}

/// Its quick way multiplies by the scale's inverse, and must leave these to a true division.
TEST(CpuElementwise, QuantizeIsExactAroundHalves) {
  for (const float scale : {0.0123F, 2.0F / 255, 0.25F, 7e9F}) {
    std::vector<float> numbers = numbers_of_every_size();
    for (int half = -601; half < 601; half += 2) {
      float near = static_cast<float>(half) / 2 * scale * (1 - 0x1p-21F);
      for (int i = 0; i < 12; ++i) {
        near = std::nextafter(near, near * 2);
        numbers.push_back(near);
        numbers.insert(numbers.end(), half % 3 == 0 ? 70 : 0, 0.3F * scale);
      }
    }
    for (const bool to_even : {false, true}) {
      const auto there_and_back = [&](TestGraph& g, ValueId x) {
        const TensorType steps{DType::kInt8, {}, {scale, to_even ? -128 : 127}};
        return g.add(ops::Dequantize{}, {g.add(ops::Quantize{to_even}, {x}, steps)}, floats({}));
      };
      expect_accurate(there_and_back, 0, 0, numbers);
    }
  }
}

TEST(CpuElementwise, CastsSaturateEverywhere) {
  using enum DType;
  for (const DType dtype : {kInt8, kUInt8, kInt16, kUInt16, kInt32, kInt64}) {
    const auto there_and_back = [&](TestGraph& g, ValueId x) {
      return g.add(ops::Cast{}, {g.add(ops::Cast{}, {x}, TensorType{dtype})}, floats({}));
    };
    expect_accurate(there_and_back, 0, 0);
  }
}

TEST(CpuElementwise, PowersAreAccurateEverywhere) {
  const ops::Binary pow{ops::BinaryKind::kPow};
  for (const double number :
       {0.0, 0.5, 0.3, -0.5, 1.0, -1.0, 1.01, 4.0, -7.0, 10.0, 77.7, 3e9, double{NAN}}) {
    SCOPED_TRACE(number);
    expect_accurate(
        [&](TestGraph& g, ValueId x) { return g.add(pow, {x, g.constant(floats({}), {number})}); },
        2e-38);
    expect_accurate(
        [&](TestGraph& g, ValueId x) { return g.add(pow, {g.constant(floats({}), {number}), x}); },
        2e-38);
  }
}

TEST(CpuElementwise, FlooredDivisionIsExact) {
  std::vector<float> numbers = numbers_of_every_size();
  std::erase_if(numbers, [](float x) { return x != 0 && std::abs(x) < 1e-30F; });
  for (const ops::BinaryKind kind :
       {ops::BinaryKind::kFloorDiv, ops::BinaryKind::kFloorMod, ops::BinaryKind::kTruncMod}) {
    for (const double number : {0.1, -3.0, 0.0, 1e6, HUGE_VAL}) {
      SCOPED_TRACE(number);
      for (const bool is_divisor : {true, false}) {
        const auto divide = [&](TestGraph& g, ValueId x) {
          const ValueId other = g.constant(floats({}), {number});
          return g.add(ops::Binary{kind}, {is_divisor ? x : other, is_divisor ? other : x});
        };
        expect_accurate(divide, 0, 0, numbers);
      }
    }
  }
}

TEST(CpuElementwise, HalvesAreExact) {
  const auto there_and_back = [](TestGraph& g, ValueId x) {
    const ValueId half = g.add(ops::Cast{}, {x}, TensorType{DType::kFloat16});
    return g.add(ops::Cast{}, {half}, floats({}));
  };
  expect_accurate(there_and_back, 0, 0);
}

}  // namespace
}  // namespace neurun::test
