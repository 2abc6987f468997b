#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/simd/kernels.h"
#include "backends/reference/reference_backend.h"
#include "support/comparison.h"
#include "support/environment.h"
#include "support/random_graph.h"
#include "tensor/values.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// Rounding each operand to 8 bits makes a relative error of about 2^-9 * sqrt(2 / 3) a product.
TEST(CpuBFloat, IsAsAccurateAsItsOperands) {
  if (simd::kernels_for(best_isa(), true).front().bfloat.multiply == nullptr)
    GTEST_SKIP() << "this CPU has no bf16";
  std::mt19937 random(seed());
  for (int i = 0; i < scaled_cases(40); ++i) {
    RandomGraph g(random, DType::kFloat32);
    const ValueId x = g.any_input(
        {g.between(1, 2), g.between(3, 9), g.between(3, 9), std::int64_t{2} * g.between(1, 7)});
    const int side = g.between(1, 3);
    const ValueId y = g.conv(x, g.between(16, 90), side, side, g.window(x, side, side));
    const Model model = g.model({y});
    const auto inputs = random_inputs(model.graphs[0], random);
    const auto exact =
        run_guarded(model, inputs, {.placement = {{make_reference_backend()}}, .optimize = false});
    const auto rounded =
        run_guarded(model, inputs, {.placement = {{make_cpu_backend(best_isa(), true)}}});
    ASSERT_NE(rounded.kernels.find("bf16"), std::string::npos);
    const TensorType type = g.type(y);
    const std::vector<double> want = read_reals({type, exact.outputs[0].data()});
    const std::vector<double> got = read_reals({type, rounded.outputs[0].data()});
    double error = 0;
    double size = 0;
    for (std::size_t k = 0; k < want.size(); ++k) {
      error += (got[k] - want[k]) * (got[k] - want[k]);
      size += want[k] * want[k];
    }
    ASSERT_LE(std::sqrt(error), 0x1p-8 * std::sqrt(size));
  }
}

}  // namespace
}  // namespace neurun::test
