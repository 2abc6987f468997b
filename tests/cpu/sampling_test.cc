#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/nn/grid_sample.h"
#include "ops/nn/resample.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

TEST(CpuSampling, PlanarResamplingReachesTheResizeKernels) {
  const Differential test{40, {"resize nearest", "resize bilinear"}, {DType::kFloat32}};
  check_against_reference(test, [](RandomGraph& g) {
    const ops::Resample op{{1, 2},
                           g.one_of({ops::Interpolation::kNearest, ops::Interpolation::kLinear}),
                           {static_cast<ops::Coordinates>(g.between(0, 5)),
                            static_cast<ops::NearestRule>(g.between(0, 4))}};
    const ValueId x =
        g.any_input({g.between(1, 2), g.between(3, 12), g.between(3, 12), g.channels()});
    const auto scale = [&] { return g.one_of({0.4, 0.75, 1.0, 1.05, 2.0, 3.3}); };
    return std::vector{g.add(op, {x, g.constant(floats({2}), {scale(), scale()})}),
                       g.add(op, {x, kOmitted, g.integers({g.between(1, 20), g.between(1, 20)})})};
  });
}

TEST(CpuSampling, Grids) {
  const Differential test{40, {"grid sample"}, {DType::kFloat32}, {NAN, INFINITY}};
  check_against_reference(test, [](RandomGraph& g) {
    const ops::GridSample op{.surround = g.one_of({ops::Surround::kZeros, ops::Surround::kBorder}),
                             .units = static_cast<ops::GridUnits>(g.between(0, 2))};
    const int images = g.between(1, 3);
    const ValueId x = g.any_input({images, g.between(1, 9), g.between(1, 9), g.channels()});
    return std::vector{g.add(op, {x, g.any_input({images, g.between(1, 40), g.between(1, 9), 2})})};
  });
}

}  // namespace
}  // namespace neurun::test
