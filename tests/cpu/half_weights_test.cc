#include <gtest/gtest.h>

#include "backends/cpu/cpu_backend.h"
#include "cpu/differential.h"
#include "ops/nn/convolution.h"
#include "support/comparison.h"
#include "support/environment.h"
#include "tensor/values.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

constexpr std::int64_t kLeastHalves = 1 << 16;

/// Random float32 weights that `narrow` holds exactly.
std::vector<double> exact_in(DType narrow, RandomGraph& g, const Shape& shape) {
  return read_reals(g.graph().value(g.any_constant({narrow, shape}, 0.1)).view());
}

TEST(CpuHalfWeights, Layers) {
  check_against_reference({24, {"half-stored", "+add"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const std::int64_t columns = g.between(33, 300);
    const Shape shape{columns, kLeastHalves / columns + g.between(1, 9)};
    const DType narrow = g.one_of({DType::kFloat16, DType::kBFloat16});
    const ValueId weights = g.constant(floats(shape), exact_in(narrow, g, shape));
    const ValueId x = g.any_input({g.one_of({1, 2, 3, 4, 5, 23}), shape[1]});
    const ValueId bias = g.chance(50) ? g.any_constant(floats({columns})) : kOmitted;
    const ValueId y = g.add(ops::FullyConnected{}, {x, weights, bias});
    return std::vector{g.chance(50) ? y
                                    : g.binary(ops::BinaryKind::kAdd, y, g.any_input(g.shape(y)))};
  });
}

/// With an identity for its input, a layer gives its weights.
TEST(CpuHalfWeights, AreNeverRounded) {
  constexpr std::int64_t kSide = 256;
  std::mt19937 random(seed());
  std::vector<float> identity(kSide * kSide);
  for (std::int64_t i = 0; i < kSide; ++i) identity[i * kSide + i] = 1;
  const auto input = std::as_bytes(std::span(identity));
  for (const Isa isa : usable_isas()) {
    for (const DType narrow : {DType::kFloat16, DType::kBFloat16}) {
      // The last weight lies outside the sample. Only float16 holds the second, and neither the
      // third.
      for (const float last : {0x1p-24F, 1 + 0x1p-10F, 1 + 0x1p-20F}) {
        RandomGraph g(random, DType::kFloat32);
        std::vector<double> values = exact_in(narrow, g, {kSide, kSide});
        values.back() = last;
        const ValueId x = g.any_input({kSide, kSide});
        const ValueId y =
            g.add(ops::FullyConnected{}, {x, g.constant(floats({kSide, kSide}), values)});
        const Outcome outcome = run_guarded(g.model({y}), {{input.begin(), input.end()}},
                                            {.placement = {{make_cpu_backend(isa)}}});
        const TensorType type = g.type(y);
        const std::vector<double> got = read_reals({type, outcome.outputs[0].data()});
        for (std::int64_t i = 0; i < kSide * kSide; ++i) {
          ASSERT_EQ(got[i], values[i % kSide * kSide + i / kSide]) << i;
        }
        const bool is_narrow = outcome.kernels.find("half-stored") != std::string::npos;
        if (last < 1) {
          EXPECT_TRUE(is_narrow);
        }
      }
    }
  }
}

}  // namespace
}  // namespace neurun::test
