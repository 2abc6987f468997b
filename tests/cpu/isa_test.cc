#include <gtest/gtest.h>

#include <set>

#include "backends/cpu/simd/kernels.h"
#include "cpu/differential.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

TEST(CpuIsa, EachCapAllowsMoreThanTheLast) {
  Isa before;
  std::set<std::string> texts;
  for (const IsaCap& cap : isa_caps()) {
    EXPECT_TRUE(cap.allowed.includes(before));
    EXPECT_EQ(lowest_cap_for(cap.allowed).name, cap.name);
    EXPECT_TRUE(texts.insert(to_string(cap.allowed)).second);
    before = cap.allowed;
  }
  EXPECT_TRUE(before.includes(best_isa()));
}

/// Virtual machines hide features one by one, so any subset may turn up.
TEST(CpuIsa, AnyFeaturesGiveCompleteKernelsThatUseNoOthers) {
  for (unsigned bits = 0; bits < 256; ++bits) {
    Isa isa;
    for (unsigned feature = 0; feature < 8; ++feature) {
      if ((bits >> feature & 1U) != 0) isa = isa | Isa{static_cast<CpuFeature>(feature)};
    }
    if (!best_isa().includes(isa)) continue;
    const std::vector<simd::Kernels> by_width = simd::kernels_for(isa, false);
    ASSERT_EQ(by_width.back().lanes, 4);
    std::set<std::string> texts;
    for (const simd::Kernels& kernels : by_width) {
      EXPECT_TRUE(isa.includes(kernels.isa));
      EXPECT_TRUE(texts.insert(to_string(kernels.isa)).second);
      EXPECT_TRUE(kernels.gemm != nullptr && kernels.quantized.look_up != nullptr);
      EXPECT_EQ(kernels.bfloat.multiply, nullptr);
    }
  }
}

}  // namespace
}  // namespace neurun::test
