// NaN goes where NumPy puts it, wherever it stands.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gpu/graphs.h"
#include "gpu/harness.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"

namespace neurun::test {
namespace {

TEST_P(Gpu, NanSurvivesInEveryPosition) {
  namespace ops = core::ops;
  // Row r has its NaN in column r, and from there on in every tenth. The last row has none.
  constexpr int kSize = 40;
  std::vector<float> values(std::size_t{kSize + 1} * kSize, 1);
  for (int row = 0; row < kSize; ++row) {
    for (int column = row; column < kSize; column += 10) values[row * kSize + column] = NAN;
  }
  TestGraph g;
  const core::ValueId x = g.input(floats({1, kSize + 1, kSize, 1}));
  const core::ValueId one = g.constant(floats({}), {1});
  const core::ValueId axis = g.integers({2});
  const core::TensorType index{DType::kInt32};
  const std::vector<core::ValueId> like_input{
      g.add(ops::Binary{ops::BinaryKind::kMaximum}, {x, one}),
      g.add(ops::Binary{ops::BinaryKind::kMinimum}, {one, x}),
      g.add(ops::Binary{ops::BinaryKind::kMaximum},
            {one, g.add(ops::Binary{ops::BinaryKind::kMinimum}, {x, one})}),
      g.add(ops::Unary{.kind = ops::UnaryKind::kClamp, .clamp = core::Clamp::relu6()},
            {g.add(ops::Unary{ops::UnaryKind::kSign}, {x})})};
  std::vector<core::ValueId> outputs{g.add(ops::Reduce{ops::ReduceKind::kMax}, {x, axis}),
                                     g.add(ops::Reduce{ops::ReduceKind::kMin}, {x, axis}),
                                     g.add(ops::Pool2D{ops::PoolKind::kMax, 1, kSize}, {x}),
                                     g.add(ops::L2Normalize{2}, {x}),
                                     g.add(ops::ArgReduce{true}, {x, axis}, index),
                                     g.add(ops::ArgReduce{false}, {x, axis}, index)};
  outputs.insert(outputs.end(), like_input.begin(), like_input.end());

  const auto bytes_of = [](const auto& numbers) {
    const auto bytes = std::as_bytes(std::span(numbers));
    return Bytes(bytes.begin(), bytes.end());
  };
  std::vector<float> by_row(kSize + 1, NAN);
  by_row.back() = 1;
  std::vector<float> normalized(values.size(), NAN);
  std::fill_n(normalized.rbegin(), kSize, 1 / std::sqrt(float{kSize}));
  std::vector<std::int32_t> first_nans(kSize + 1);
  std::iota(first_nans.begin(), first_nans.end() - 1, 0);
  std::vector<Bytes> expected{bytes_of(by_row),     bytes_of(by_row),     bytes_of(by_row),
                              bytes_of(normalized), bytes_of(first_nans), bytes_of(first_nans)};
  expected.resize(outputs.size(), bytes_of(values));

  core::CompileSettings plain = settings();
  plain.optimize = false;
  const Outcome ours = run_guarded(g.model(outputs), {bytes_of(values)}, plain);
  for (std::size_t n = 0; n < outputs.size(); ++n) {
    EXPECT_TRUE(agree(g.type(outputs[n]), ours.outputs[n], expected[n], 1e-6)) << "output " << n;
  }
}

TEST_P(Gpu, NanStaysInsideItsWindows) {
  const Trial trial{.cases = 1, .precisions = {kFloat, kRelaxed}, .has_nans = true};
  for (const auto make : {graphs::convolution, graphs::block, graphs::depthwise, graphs::matrices,
                          graphs::pool_or_resize}) {
    check(trial, make);
  }
}

}  // namespace
}  // namespace neurun::test
