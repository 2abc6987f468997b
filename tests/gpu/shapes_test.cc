// One compiled model that meets many shapes.

#include <gmock/gmock.h>

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/tuner.h"
#include "exec/plan_cache.h"
#include "gpu/harness.h"
#include "gpu/proxy_driver.h"
#include "graph/print.h"
#include "ops/math/reduce.h"
#include "ops/nn/attention.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// With the same random numbers, it must make graphs that differ in their shapes alone.
using OpenGraphMaker = ValueId (*)(RandomGraph&, int length);

ValueId line_of_text(RandomGraph& g, int width) {
  ValueId x = g.conv(g.any_input({1, 6, width, 8}), 16, 3, 3, RandomGraph::same(2));
  x = g.depthwise(x, 3, 3, RandomGraph::same(g.between(1, 2)));
  const ValueId means = g.add(ops::Reduce{ops::ReduceKind::kMean, true}, {x, g.integers({1, 2})});
  x = g.binary(ops::BinaryKind::kMul, x, means);
  return g.add(ops::Pool2D{ops::PoolKind::kMax, 2, 2, RandomGraph::same(2)}, {x});
}

ValueId encoder_layer(RandomGraph& g, int length) {
  const ValueId x = g.any_input({length, 24});
  const ValueId heads = g.add(ops::Reshape{}, {g.dense(x, 24), g.integers({1, -1, 2, 12})});
  using enum ops::HeadAxes;
  const ValueId mixed =
      g.add(ops::Attention{0.1F, kTokensFirst, kTokensFirst, kTokensFirst, kTokensFirst},
            {heads, heads, heads, g.any_input({length})});
  const ValueId sum =
      g.add(ops::Binary{}, {g.add(ops::Reshape{}, {mixed, g.integers({-1, 24})}), x});
  return g.add(ops::LayerNorm{0.1F}, {sum, g.any_constant(floats({24}))});
}

ValueId computed_products(RandomGraph& g, int length) {
  const ValueId x = g.any_input({2, length, 12});
  const ValueId scores = g.add(ops::BatchMatMul{false, true}, {x, x});
  const ValueId shares = g.add(ops::Softmax{0.2F}, {scores});
  return g.add(ops::BatchMatMul{true}, {g.any_input({2, length, length}), shares});
}

ValueId moves(RandomGraph& g, int length) {
  ValueId x = g.any_input({3, length, 8});
  x = g.add(ops::Pad{g.one_of({ops::PadMode::kConstant, ops::PadMode::kReflect})},
            {x, g.integers({3, 2}, {0, 0, 2, 1, 0, 0})});
  x = g.add(ops::Concat{1}, {x, g.input(g.type(x).with_shape({3, length, 8}))});
  x = g.add(ops::StridedSlice{.end_mask = 7},
            {x, g.integers({1, -4, 0}), g.integers({0, 0, 0}), g.integers({1, -2, 1})});
  return g.add(ops::Transpose{}, {x, g.integers({2, 0, 1})});
}

/// Runs graphs of the first one's kind through one compiled model, and checks their results.
class ShapeTrial {
 public:
  ShapeTrial(const gpu::Driver& driver, OpenGraphMaker make, Precision precision,
             unsigned graph_seed)
      : make_(make),
        precision_(precision),
        seed_(graph_seed),
        counting_(std::make_shared<ProxyDriver>(driver)) {}

  Bytes run(int length) {
    std::mt19937 random(seed_);
    RandomGraph g(random, precision_.dtype);
    const ValueId output = make_(g, length);
    const core::Model model = g.model({output});
    if (!compiled_) {
      settings_.placement = {{gpu::make_backend(counting_, {.relaxed = precision_.relaxed}, {})}};
      compiled_ = std::make_shared<core::CompiledModel>(model, settings_);
    }
    const std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
    Instance execution(compiled_);
    const Outcome ours = run_guarded(execution, model.graphs[0], inputs, settings_);
    EXPECT_TRUE(agree(g.type(output), ours.outputs[0], run_on_reference(model, inputs).outputs[0],
                      precision_.relaxed ? 1e-2 : 1e-5))
        << to_text(model) << ours.kernels;
    return ours.outputs[0];
  }

  [[nodiscard]] int builds() const { return counting_->builds; }
  void drop_plans() const {
    while (compiled_->plans().release_some()) {
    }
  }

 private:
  OpenGraphMaker make_;
  Precision precision_;
  unsigned seed_;
  std::shared_ptr<ProxyDriver> counting_;
  CompileSettings settings_;
  std::shared_ptr<core::CompiledModel> compiled_;
};

void check_new_shapes(const gpu::Driver& driver, OpenGraphMaker make,
                      std::vector<Precision> precisions) {
  std::mt19937 random(seed());
  for (int i = 0; i < scaled_cases(1) && !testing::Test::HasFailure(); ++i) {
    ShapeTrial trial(driver, make, precisions[i % precisions.size()], random());
    const Bytes first = trial.run(16);
    const Bytes second = trial.run(41);
    const int builds = trial.builds();
    for (int shape = 0; shape < 4; ++shape)
      trial.run(std::uniform_int_distribution(17, 50)(random));
    EXPECT_EQ(trial.builds(), builds);
    trial.drop_plans();
    EXPECT_EQ(trial.run(41), second);
    EXPECT_EQ(trial.run(16), first);
    EXPECT_EQ(trial.builds(), builds);
  }
}

TEST_P(Gpu, NewWidthsCompileNothing) {
  check_new_shapes(*driver, line_of_text, {kInt8, kFloat, kRelaxed});
}
TEST_P(Gpu, NewLengthsCompileNothing) {
  check_new_shapes(*driver, encoder_layer, {kFloat, kRelaxed});
}
TEST_P(Gpu, NewDepthsCompileNothing) { check_new_shapes(*driver, computed_products, {kFloat}); }
TEST_P(Gpu, NewMovesCompileNothing) { check_new_shapes(*driver, moves, {kFloat, kUInt8}); }

}  // namespace
}  // namespace neurun::test
