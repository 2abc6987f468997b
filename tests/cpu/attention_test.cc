// The operations themselves. transformers_test.cc has the formulas that become them.
#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/nn/token_cache.h"
#include "support/attention_graphs.h"

namespace neurun::test {
namespace {

TEST(CpuAttention, AnyLimitsAndLayouts) {
  check_against_reference({200, {"attention"}, {DType::kFloat32}},
                          [](RandomGraph& g) { return std::vector{any_attention(g)}; });
}

TEST(CpuAttention, HiddenKeysHaveNoEffect) {
  check_against_reference({100, {"attention"}, {DType::kFloat32}, {NAN}},
                          [](RandomGraph& g) { return std::vector{any_attention(g)}; });
}

TEST(CpuAttention, Rope) {
  check_against_reference({80, {"rope"}, {DType::kFloat32}},
                          [](RandomGraph& g) { return std::vector{any_rope(g)}; });
}

TEST(CpuAttention, WriteTokens) {
  check_against_reference({20, {"write tokens"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int past = g.between(3, 9);
    const int heads = g.between(1, 3);
    const core::ValueId starts = g.integers({g.between(0, past - 3), past - 3});
    return std::vector{g.add(core::ops::WriteTokens{}, {g.any_input({2, heads, past, 5}),
                                                        g.any_input({2, g.between(1, 3), heads, 5}),
                                                        starts, g.integers({g.between(0, 15)})})};
  });
}

}  // namespace
}  // namespace neurun::test
