// 8-bit products on inputs like a network's, where x86 without VNNI sums in 16 bits, and with the
// weights that would saturate those sums soonest.
#include <gtest/gtest.h>

#include <algorithm>

#include "cpu/differential.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// Mostly near the zero point. A few are at either end, or just where a sum would overflow.
void draw_activations(const TensorType& type, Bytes& bytes, std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<int> all) {
    return all.begin()[random() % all.size()];
  };
  const int spread = one_of({3, 20, 45, 70});
  const int rarity = one_of({12, 60, 400, 100'000});
  const auto near = [&] { return std::uniform_int_distribution(-spread, spread)(random); };
  if (type.dtype == DType::kFloat32) {
    for (float& value : MutableView(type, bytes.data()).as<float>())
      value = static_cast<float>(random() % rarity == 0 ? one_of({-200, -120, 128, 250}) : near());
    return;
  }
  const int flip = type.dtype == DType::kInt8 ? 0x80 : 0;
  for (std::byte& byte : bytes) {
    const int zero = type.quant.zero_point + flip;
    const int odd = one_of({0, 255, zero + 48, zero + 49, zero - 80, zero - 81, 128, 129});
    byte = static_cast<std::byte>(std::clamp(random() % rarity == 0 ? odd : zero + near(), 0, 255) ^
                                  flip);
  }
}

/// Each output's are all the lowest, all the highest, or either.
ValueId extreme_weights(RandomGraph& g, DType dtype, const Shape& shape) {
  const int zero_point = dtype == DType::kInt8 ? 0 : g.one_of({0, 100, 128});
  const int lowest = dtype == DType::kInt8 ? -128 : -zero_point;
  std::vector<double> weights;
  for (std::int64_t output = 0; output < shape[0]; ++output) {
    const int percent_high = g.one_of({0, 50, 100});
    for (std::int64_t i = 0; i < shape.elements() / shape[0]; ++i)
      weights.push_back((lowest + (g.chance(percent_high) ? 255 : 0)) / 1024.0);
  }
  return g.constant({dtype, shape, {1.0F / 1024, zero_point}}, weights);
}

ValueId activations(RandomGraph& g) {
  const int zero_point = g.one_of({0, 0, 0, 20, 80, 81, 128, 200, 255});
  const bool is_one_pixel = g.chance(20);
  const Shape shape{g.one_of({1, 1, 2}), g.between(1, is_one_pixel ? 1 : 14),
                    g.between(1, is_one_pixel ? 1 : 20),
                    g.one_of({4, 8, 12, 16, 24, 36, 64, 136, 520})};
  return g.input({g.dtype(), shape, {0.02F, zero_point - (g.dtype() == DType::kInt8 ? 128 : 0)}});
}

Differential on_activations(int cases, std::vector<DType> dtypes) {
  return {.cases = cases, .dtypes = std::move(dtypes), .draw_input = draw_activations};
}

TEST(CpuSaturation, SumsAreExact) {
  check_against_reference(on_activations(50, {DType::kInt8, DType::kUInt8}), [](RandomGraph& g) {
    const ValueId x = activations(g);
    const int side = g.shape(x).last() > 100 ? 1 : g.one_of({1, 1, 2, 3});
    const ValueId weights =
        extreme_weights(g, g.dtype(), {g.between(9, 72), side, side, g.shape(x).last()});
    const ValueId zero_point = g.chance(15) ? g.input({g.dtype()}) : kOmitted;
    return std::vector{g.add(ops::Conv2D{g.window(x, side, side)},
                             {x, weights, kOmitted, zero_point}, {{DType::kInt32}})};
  });
}

TEST(CpuSaturation, BytesAreTheSame) {
  check_against_reference(on_activations(25, {DType::kInt8, DType::kUInt8}), [](RandomGraph& g) {
    const ValueId x = activations(g);
    const std::int64_t depth = g.shape(x).last();
    TensorType out = g.encoding();
    out.quant.scale = 0.002F * static_cast<float>(depth);
    const ValueId weights =
        extreme_weights(g, g.dtype(), {g.one_of({24, 32, 50, 96}), 1, 1, depth});
    return std::vector{g.add(ops::Conv2D{RandomGraph::same(), g.clamp()}, {x, weights}, out)};
  });
}

TEST(CpuSaturation, RowsWithZeroPointsOfTheirOwn) {
  check_against_reference(on_activations(40, {DType::kInt8}), [](RandomGraph& g) {
    const int depth = g.one_of({32, 48, 96, 384});
    const ValueId x = g.input(floats({g.between(1, 40), depth}));
    const ops::InputQuantization hybrid =
        g.one_of({ops::InputQuantization::kSymmetric, ops::InputQuantization::kAsymmetric});
    const ValueId weights = extreme_weights(g, DType::kInt8, {g.between(24, 80), depth});
    return std::vector{g.add(ops::FullyConnected{true, {}, hybrid}, {x, weights}, floats({}))};
  });
}

}  // namespace
}  // namespace neurun::test
