#include <gtest/gtest.h>

#include <random>

#include "engine/harness.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "plan/arena.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Names = std::vector<std::string>;

/// What is left after the passes, since the reference backend fuses nothing.
Names operations_after_passes(const Model& model) {
  Names names;
  for (const auto& step : plan_of(model, {{{make_reference_backend()}}}).steps)
    names.push_back(step.operations[0]);
  return names;
}

ValueId ones_conv(TestGraph& g, ValueId x, int outputs, int side = 1, Clamp clamp = {}) {
  const TensorType weights = floats({outputs, side, side, g.shape(x)[3]});
  return g.add(ops::Conv2D{.clamp = clamp},
               {x, g.constant(weights, Reals(weights.shape.elements(), 1))});
}

ValueId bordered(TestGraph& g, ValueId x) {
  return g.add(ops::Pad{}, {x, g.integers({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0})});
}

TEST(Passes, FoldConstantsAndDropDeadCode) {
  TestGraph g;
  const ValueId x = g.input(floats({2}));
  const ValueId folded = g.add(ops::Unary{ops::UnaryKind::kNeg}, {g.constant(floats({2}), {1, 2})});
  g.add(ops::Unary{ops::UnaryKind::kExp}, {x});
  const Model model = g.model({g.add(ops::Binary{}, {x, folded})});
  EXPECT_EQ(operations_after_passes(model), Names{"Binary"});
  Instance execution(compile(model));
  EXPECT_EQ(run(execution, {argument({2}, Floats{10, 20})}), (Reals{9, 18}));
}

TEST(Passes, FoldShapeArithmeticWhenPlanning) {
  TestGraph g;
  const ValueId x = g.input(floats({2, 3}));
  const ValueId like = g.add(ops::ShapeOf{}, {g.input(floats({3, 2}))}, TensorType{DType::kInt32});
  const ValueId y = g.add(ops::Reshape{}, {g.add(ops::Unary{ops::UnaryKind::kNeg}, {x}), like});
  EXPECT_EQ(operations_after_passes(g.model({y})), Names{"Unary"});
}

TEST(Passes, PaddingAndClampsMoveIntoTheirNeighbours) {
  TestGraph g;
  const ValueId conv = ones_conv(g, bordered(g, g.input(floats({1, 2, 2, 1}))), 1, 3);
  const Model model = g.model({g.add(ops::Unary{.clamp = Clamp::relu6()}, {conv})});
  EXPECT_EQ(operations_after_passes(model), Names{"Conv2D"});
  Instance execution(compile(model));
  EXPECT_EQ(run(execution, {argument({1, 2, 2, 1}, Floats{1, 2, 3, -1})}), Reals(4, 5));
  EXPECT_EQ(run(execution, {argument({1, 2, 2, 1}, Floats{1, 2, 3, 4})}), Reals(4, 6));
}

TEST(Passes, PaddingMovesIntoAPoolOnlyWhereZerosCannotCount) {
  const auto pooled = [](ops::PoolKind kind, Clamp before) {
    TestGraph g;
    const ValueId x = bordered(g, ones_conv(g, g.input(floats({1, 4, 4, 1})), 1, 1, before));
    return operations_after_passes(g.model({g.add(ops::Pool2D{kind, 3, 3}, {x})}));
  };
  EXPECT_EQ(pooled(ops::PoolKind::kMax, Clamp::relu()), (Names{"Conv2D", "Pool2D"}));
  EXPECT_EQ(pooled(ops::PoolKind::kMax, {}), (Names{"Conv2D", "Pad", "Pool2D"}));
  EXPECT_EQ(pooled(ops::PoolKind::kAverage, Clamp::relu()), (Names{"Conv2D", "Pad", "Pool2D"}));
}

TEST(Passes, TransposesCancelAcrossElementwiseOperations) {
  TestGraph g;
  const ValueId image = g.input(floats({1, 4, 5, 3}));
  const auto in_planes = [&](ValueId x) {
    return g.add(ops::Transpose{}, {x, g.integers({0, 3, 1, 2})});
  };
  const ValueId sum = g.add(ops::Binary{}, {in_planes(ones_conv(g, image, 3)), in_planes(image)});
  const ValueId scaled = g.add(ops::Binary{}, {sum, g.constant(floats({3, 1, 1}), {1, 2, 3})});
  const ValueId back = g.add(ops::Transpose{}, {scaled, g.integers({0, 2, 3, 1})});
  EXPECT_EQ(operations_after_passes(g.model({ones_conv(g, back, 2)})),
            (Names{"Conv2D", "Binary", "Binary", "Conv2D"}));
}

TEST(Aliases, NestedConcatenationsAndSplitsCopyNothing) {
  TestGraph g;
  const ValueId x = g.input(floats({1, 5, 5, 3}));
  const ValueId inner = g.add(ops::Concat{3}, {ones_conv(g, x, 4), ones_conv(g, x, 5)});
  const ValueId outer = g.add(ops::Concat{-1}, {inner, ones_conv(g, inner, 7)});
  const std::vector<ValueId> halves =
      g.add_many(ops::Split{}, {outer, g.integers({3})}, {floats({}), floats({})});
  const ValueId sum = g.add(ops::Binary{}, halves);
  const PlanReport plan = plan_of(g.model({g.add(ops::Reshape{}, {sum, g.integers({-1})})}));
  EXPECT_EQ(plan.steps.size(), 4);
  EXPECT_EQ(plan.concat_copy_bytes, 0);
  EXPECT_EQ(plan.peak_live_bytes, sizeof(float) * 5 * 5 * 16);
}

TEST(Aliases, UnbrokenSlicesStacksAndIdleCastsCopyNothing) {
  TestGraph g;
  const ValueId x = g.add(ops::Cast{}, {g.input(floats({3, 2}))});
  const ValueId last = g.add(ops::Slice{}, {x, g.integers({1, 0}), g.integers({2, 2})});
  std::vector<ValueId> rows = g.add_many(ops::Unpack{}, {last}, {floats({}), floats({})});
  for (ValueId& row : rows) row = g.add(ops::Unary{ops::UnaryKind::kNeg}, {row});
  const Model model = g.model({g.add(ops::Pack{}, {rows[1], rows[0]})});
  EXPECT_EQ(plan_of(model).steps.size(), 2);
  Instance execution(compile(model));
  EXPECT_EQ(run(execution, {argument({3, 2}, Floats{1, 2, 3, 4, 5, 6})}), (Reals{-5, -6, -3, -4}));
}

TEST(Aliases, ASmallSliceDoesNotKeepALargeTensorAlive) {
  TestGraph g;
  const ValueId large = g.add(ops::Unary{ops::UnaryKind::kNeg}, {g.input(floats({9000}))});
  const ValueId small = g.add(ops::Slice{}, {large, g.integers({5}), g.integers({2})});
  const PlanReport plan = plan_of(g.model({g.add(ops::Unary{ops::UnaryKind::kNeg}, {small})}));
  EXPECT_EQ(plan.blocks[0].last_step, 1);
  EXPECT_EQ(plan.steps.size(), 3);
}

TEST(Aliases, AnInputOfTheGraphIsCopiedIntoAConcatenation) {
  TestGraph g;
  const ValueId x = g.input(floats({1, 5, 5, 3}));
  EXPECT_EQ(plan_of(g.model({g.add(ops::Concat{3}, {x, ones_conv(g, x, 4)})})).concat_copy_bytes,
            g.type(x).bytes());
}

ValueId without_cpu_kernel(TestGraph& g, ValueId x) {
  return g.add(ops::Binary{ops::BinaryKind::kAtan2}, {x, x});
}

TEST(Aliases, AnElementwiseKernelOverwritesAnInputThatDies) {
  TestGraph g;
  const ValueId x = g.input(floats({64}));
  const ValueId once = without_cpu_kernel(g, x);
  const ValueId twice = g.add(ops::Unary{ops::UnaryKind::kNeg}, {once});
  const PlanReport plan = plan_of(g.model({without_cpu_kernel(g, twice)}));
  EXPECT_EQ(plan.arena_bytes, g.type(x).bytes());
}

TEST(Placement, FollowsIndexThenKindThenOrder) {
  TestGraph g;
  const ValueId conv = ones_conv(g, g.input(floats({1, 2, 2, 1})), 4);
  const ValueId angle = without_cpu_kernel(g, ones_conv(g, conv, 4));
  const Model model = g.model({g.add(ops::Unary{ops::UnaryKind::kNeg}, {angle})});
  CompileSettings settings = usual_settings();
  settings.placement.by_kind["Conv2D"] = settings.placement.order[1];
  settings.placement.by_index[1] = settings.placement.order[0];
  const PlanReport plan = plan_of(model, settings);
  Names backends;
  for (const auto& step : plan.steps) backends.push_back(step.backend);
  EXPECT_EQ(backends, (Names{"reference", "cpu", "reference", "cpu"}));
  EXPECT_EQ(plan.steps[2].refusals, "cpu: it has no float32 atan2");
}

TEST(Placement, ListsEveryNodeThatNoBackendTakes) {
  TestGraph g;
  const ValueId angle = without_cpu_kernel(g, g.input(floats({4})));
  const Model model = g.model({without_cpu_kernel(g, angle)});
  EXPECT_TRUE(fails_with(ErrorCode::kUnsupported,
                         "float32 atan2\n  operation 1 (Binary): cpu: it has no float32 atan2",
                         [&] { plan_of(model, {{{make_cpu_backend(Isa{})}}}); }));
}

testing::AssertionResult is_sound(const std::vector<Block>& blocks, const ArenaLayout& layout) {
  for (std::size_t a = 0; a < blocks.size(); ++a) {
    const std::size_t end = layout.offsets[a] + blocks[a].size;
    if (layout.offsets[a] % 64 != 0 || end > layout.size) return testing::AssertionFailure() << a;
    for (std::size_t b = 0; b < a; ++b) {
      if (blocks[a].first_step <= blocks[b].last_step &&
          blocks[b].first_step <= blocks[a].last_step &&
          layout.offsets[a] < layout.offsets[b] + blocks[b].size && layout.offsets[b] < end) {
        return testing::AssertionFailure() << "blocks " << a << " and " << b << " overlap";
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(Arena, BlocksThatLiveTogetherNeverOverlap) {
  std::mt19937 random(seed());
  for (int round = 0; round < 200; ++round) {
    std::vector<Block> blocks(round % 50 == 0 ? 1200 : random() % 60);
    for (Block& block : blocks) {
      const std::size_t first = random() % 40;
      block = {1 + random() % (1U << (random() % 20)), first,
               first + random() % (1U << (random() % 7))};
    }
    const ArenaLayout layout = plan_arena(blocks);
    ASSERT_TRUE(is_sound(blocks, layout));
    ASSERT_GE(layout.size, peak_live_bytes(blocks));
  }
}

TEST(Arena, AChainTakesItsLargestPairOfNeighbours) {
  const std::vector<Block> blocks{{6400, 0, 1}, {64000, 1, 2}, {12800, 2, 3}, {32000, 3, 4}};
  EXPECT_EQ(plan_arena(blocks).size, 76800);
  EXPECT_EQ(peak_live_bytes(blocks), 76800);
}

}  // namespace
}  // namespace neurun::test
