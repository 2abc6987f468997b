// NaN, infinities and huge values reach the outputs that depend on them, and no others.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "cpu/differential.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalize.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"
#include "support/comparison.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

Differential with_oddities(int cases, std::vector<float> oddities = {NAN, INFINITY, -INFINITY}) {
  return {.cases = cases, .dtypes = {DType::kFloat32}, .oddities = std::move(oddities)};
}

TEST(CpuNan, MinimaAndMaxima) {
  check_against_reference(with_oddities(40), [](RandomGraph& g) {
    const ValueId a = g.any_input(g.any_shape());
    const ValueId b = g.any_input(g.chance(70) ? g.shape(a) : Shape{});
    return std::vector{g.binary(ops::BinaryKind::kMaximum, a, b),
                       g.binary(ops::BinaryKind::kMinimum, a, b)};
  });
}

TEST(CpuNan, ReductionsAndPools) {
  check_against_reference(with_oddities(60), [](RandomGraph& g) {
    const ValueId x =
        g.any_input({g.between(1, 2), g.between(2, 6), g.between(2, 6), 3 + g.channels()});
    const ValueId axis = g.integers({g.one_of({1, 2, 3, 3})});
    return std::vector{g.add(ops::Reduce{ops::ReduceKind::kMax}, {x, axis}),
                       g.add(ops::Reduce{ops::ReduceKind::kMin}, {x, g.integers({3})}),
                       g.add(ops::ArgReduce{g.chance(50)}, {x, axis}, TensorType{DType::kInt32}),
                       g.pool(x)};
  });
}

TEST(CpuNan, ActivationsAndNorms) {
  check_against_reference(with_oddities(40, {NAN}), [](RandomGraph& g) {
    const ValueId x = g.any_input(g.any_shape());
    return std::vector{g.activation(x), g.add(ops::L2Normalize{}, {x}), g.add(ops::RmsNorm{}, {x}),
                       g.add(ops::Softmax{.log = g.chance(50)}, {x})};
  });
}

TEST(CpuNan, Convolutions) {
  check_against_reference(with_oddities(60, {NAN}), [](RandomGraph& g) {
    const ValueId x = g.any_input({1, g.between(1, 9), g.between(1, 15), g.channels()});
    const int height = g.between(1, 5);
    const int width = g.between(1, 5);
    return std::vector{g.conv(x, g.channels(), height, width, g.window(x, height, width)),
                       g.depthwise(x, height, width, g.window(x, height, width))};
  });
}

TEST(CpuNan, TransposedConvolutions) {
  check_against_reference(with_oddities(40, {NAN}), [](RandomGraph& g) {
    const ValueId x = g.any_input({1, g.between(3, 9), g.between(3, 9), g.between(1, 3)});
    const int stride = g.between(2, 3);
    const Shape taps{g.channels(), g.between(3, 5), g.between(3, 5), g.shape(x)[3]};
    const std::vector<ValueId> in = g.weighted(x, taps, 0);
    return std::vector{
        g.add(ops::TransposeConv2D{RandomGraph::same(stride)}, {x, in[1], kOmitted, in[2]})};
  });
}

TEST(CpuNan, AnInfinityStaysOneInALayerOfFewOutputs) {
  check_against_reference(with_oddities(60, {INFINITY}), [](RandomGraph& g) {
    const ValueId x = g.any_input({1, 6, 6, g.between(49, 63)});
    return std::vector{g.conv(x, 1, 1, 1, {})};
  });
}

TEST(CpuNan, WinogradOnLines) {
  Differential test = with_oddities(30, {NAN, INFINITY});
  test.kernels = {"F(5x1,11x1)"};
  check_against_reference(test, [](RandomGraph& g) {
    const ValueId x = g.any_input({1, 1, g.between(200, 300), g.between(40, 50)});
    const int taps = g.one_of({2, 3, 5, 7, 9, 11, 11, 15});
    const ops::WindowAxis axis{.dilation = g.between(1, 3), .padding = ops::Padding::kSame};
    return std::vector{g.conv(x, g.between(40, 70), 1, taps, {.x = axis})};
  });
}

struct WinogradForm {
  const char* name;
  int height;
  int width;
  int side;
  bool is_line = false;
};

/// Puts `value` into a block of pixels, in one channel or all. Returns the pixels.
std::vector<bool> add_outliers(RandomGraph& g, const Shape& shape, float value,
                               std::span<float> image) {
  const int most = g.one_of({1, 1, 3, 9});
  const int top = g.between(0, shape[1] - 1);
  const int left = g.between(0, shape[2] - 1);
  const auto bottom = std::min<std::int64_t>(top + g.between(1, most), shape[1]);
  const auto right = std::min<std::int64_t>(left + g.between(1, most), shape[2]);
  const std::int64_t first_channel = g.chance(50) ? 0 : g.between(0, shape[3] - 1);
  std::vector<bool> is_outlier(shape[1] * shape[2]);
  for (std::int64_t y = top; y < bottom; ++y) {
    for (std::int64_t x = left; x < right; ++x) {
      is_outlier[y * shape[2] + x] = true;
      std::fill_n(&image[(y * shape[2] + x) * shape[3] + first_channel],
                  first_channel == 0 ? shape[3] : 1, value);
    }
  }
  return is_outlier;
}

std::span<float> as_floats(Bytes& bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

/// For each output pixel, whether its window holds an outlier.
std::vector<bool> reached_outputs(const WinogradForm& form, const Shape& in, const Shape& out,
                                  const std::vector<bool>& is_outlier) {
  std::vector<bool> is_reached(out[1] * out[2]);
  for (std::int64_t i = 0; i < std::ssize(is_reached); ++i) {
    for (int tap = 0; tap < form.height * form.width; ++tap) {
      const std::int64_t y = i / out[2] + tap / form.width - (out[1] + form.height - 1 - in[1]) / 2;
      const std::int64_t x = i % out[2] + tap % form.width - (out[2] + form.width - 1 - in[2]) / 2;
      if (y >= 0 && y < in[1] && x >= 0 && x < in[2] && is_outlier[y * in[2] + x])
        is_reached[i] = true;
    }
  }
  return is_reached;
}

/// Outputs with an outlier in their window are measured against its size, and others against 1.
testing::AssertionResult agree_by_window(std::span<const float> got, std::span<const float> want,
                                         const std::vector<bool>& is_reached, float outlier) {
  const std::size_t channels = want.size() / is_reached.size();
  for (std::size_t i = 0; i < want.size(); ++i) {
    const float size = is_reached[i / channels] ? std::abs(outlier) : 1;
    const bool is_near = std::isfinite(size) && std::abs(got[i] - want[i]) <= 1e-4F * size;
    if (is_near || got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << want[i];
  }
  return testing::AssertionSuccess();
}

/// Appends the names of the kernels that ran to `kernels`.
void check_outliers(const WinogradForm& form, float outlier, std::mt19937& random,
                    std::string& kernels) {
  RandomGraph g(random, DType::kFloat32);
  const Shape shape{1, form.is_line ? 1 : form.side + g.between(0, 1), form.side + g.between(0, 1),
                    g.between(40, 50)};
  const ValueId y = g.conv(g.any_input(shape), g.between(40, 70), form.height, form.width,
                           g.chance(70) ? RandomGraph::same() : ops::Window2D{});
  const Model model = g.model({y});
  std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
  if (g.chance(30)) add_outliers(g, shape, 0, as_floats(inputs[0]));
  const std::vector<bool> is_reached = reached_outputs(
      form, shape, g.shape(y), add_outliers(g, shape, outlier, as_floats(inputs[0])));
  Bytes want =
      run_guarded(model, inputs, {.placement = {{make_reference_backend()}}, .optimize = false})
          .outputs[0];
  for (const Isa isa : usable_isas()) {
    SCOPED_TRACE(fmt::format("{} in {} on {}", outlier, form.name, isa));
    Outcome alone = run_guarded(model, inputs, {.placement = {{make_cpu_backend(isa)}}});
    kernels += alone.kernels;
    ASSERT_EQ(alone.warm_allocations, 0);
    ASSERT_TRUE(agree_by_window(as_floats(alone.outputs[0]), as_floats(want), is_reached, outlier));
    const Outcome shared =
        run_guarded(model, inputs, {.placement = {{make_cpu_backend(isa)}}, .threads = 3});
    ASSERT_TRUE(agree(g.type(y), shared.outputs[0], alone.outputs[0], 0));
  }
}

TEST(CpuOutliers, WinogradKeepsThemInTheirWindows) {
  constexpr std::array<WinogradForm, 11> kForms{{{"F(4x4,3x3)", 3, 3, 19},
                                                 {"F(2x2,3x3)", 3, 3, 7},
                                                 {"F(2x2,5x5)", 5, 5, 11},
                                                 {"F(1x2,1x7)", 1, 7, 13},
                                                 {"F(2x1,7x1)", 7, 1, 13},
                                                 {"F(1x4,1x3)", 1, 3, 15},
                                                 {"F(4x1,3x1)", 3, 1, 15},
                                                 {"F(5x1,2x1)", 1, 2, 900, true},
                                                 {"F(6x1,5x1)", 1, 5, 300, true},
                                                 {"F(4x1,7x1)", 1, 7, 200, true},
                                                 {"F(5x1,11x1)", 1, 11, 200, true}}};
  constexpr std::array kOutliers{NAN, 1e3F, INFINITY, 1e30F, -9999.0F, 30.0F, 200.0F, 1e6F, -1e37F};
  std::mt19937 random(seed());
  std::string kernels;
  // The two counts have no common factor, so all pairs come up.
  for (int i = 0; i < scaled_cases(2 * kForms.size() * kOutliers.size()) && !HasFailure(); ++i)
    check_outliers(kForms.at(i % kForms.size()), kOutliers.at(i % kOutliers.size()), random,
                   kernels);
  for (const WinogradForm& form : kForms) {
    EXPECT_TRUE(scaled_cases(100) < 100 || kernels.find(form.name) != std::string::npos)
        << form.name << " never ran";
  }
}

}  // namespace
}  // namespace neurun::test
