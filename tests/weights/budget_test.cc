#include <gtest/gtest.h>

#include "base/cgroup.h"
#include "base/memory_budget.h"
#include "engine/harness.h"
#include "exec/plan_cache.h"
#include "import/model_file.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "support/failure.h"

namespace neurun::test {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20U;

TEST(Cgroups, GiveTheTightestLimitsOfEitherVersion) {
  const TemporaryFolder second;
  second.write("proc/self/cgroup", "0::/pod/app\n");
  second.write("sys/fs/cgroup/pod/memory.max", "1000000\n");
  second.write("sys/fs/cgroup/pod/memory.current", "700000\n");
  second.write("sys/fs/cgroup/pod/memory.stat",
               "anon 1\nactive_file 100000\ninactive_file 50000\n");
  second.write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  second.write("sys/fs/cgroup/pod/app/cpu.max", "150000 100000\n");
  EXPECT_EQ(core::Cgroups(second.path()).memory_limit(), 1'000'000);
  EXPECT_EQ(core::Cgroups(second.path()).free_memory(), 450'000);
  EXPECT_EQ(core::Cgroups(second.path()).cores(), 2);

  const TemporaryFolder first;
  first.write("proc/self/cgroup", "4:memory:/app\n2:cpu,cpuacct:/\n");
  first.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(core::Cgroups(first.path()).free_memory(), SIZE_MAX);
  first.write("sys/fs/cgroup/memory/app/memory.limit_in_bytes", "5000\n");
  first.write("sys/fs/cgroup/memory/app/memory.usage_in_bytes", "4000\n");
  EXPECT_EQ(core::Cgroups(first.path()).free_memory(), 1'000);
  EXPECT_EQ(core::Cgroups(first.path()).cores(), 0);
}

TEST(MemoryBudget, KeepsToItsContainerUnlessItHasALimitOfItsOwn) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/memory.max", std::to_string(500 * kMiB));
  root.write("sys/fs/cgroup/memory.current", std::to_string(100 * kMiB));
  core::MemoryBudget budget(0, root.path());
  budget.take(300 * kMiB);
  // The system has not counted that yet.
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "limit of", [&] { budget.take(300 * kMiB); }));
  root.write("sys/fs/cgroup/memory.current", std::to_string(480 * kMiB));
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "container", [&] { budget.take(50 * kMiB); }));
  core::MemoryBudget(900 * kMiB, root.path()).take(800 * kMiB);
}

/// Each of the three sizes has its own form of the weights.
TEST(MemoryBudget, OldPlansPackingsAndArenasMakeRoom) {
  TestGraph g;
  core::ValueId x = g.input(floats({1, core::Shape::kUnknown, core::Shape::kUnknown, 128}));
  const core::ops::WindowAxis same{.padding = core::ops::Padding::kSame};
  for (int layer = 0; layer < 2; ++layer) {
    const core::ValueId weights = g.constant(floats({128, 3, 3, 128}), Reals(128UL * 9 * 128, 1));
    x = g.add(core::ops::Conv2D{{same, same}}, {x, weights});
  }
  const core::Model model = g.model({x});
  const auto need = [&](const std::vector<int>& sides, std::size_t limit) {
    core::CompileSettings settings = usual_settings();
    settings.memory_limit = limit;
    const auto compiled = compile(model, settings);
    std::array instances{core::Instance(compiled), core::Instance(compiled)};
    for (std::size_t turn = 0; const int side : sides) {
      const Floats zeros(128UL * side * side);
      EXPECT_EQ(run(instances.at(turn++ % 2), {argument({1, side, side, 128}, zeros)}),
                Reals(zeros.size()));
    }
    return compiled->budget()->used();
  };
  const std::size_t limit = need({32}, 0) + kMiB;
  EXPECT_GT(need({2, 10, 32}, 0), limit);
  EXPECT_LE(need({2, 10, 32, 10, 2, 32, 32, 2, 10}, limit), limit);
}

TEST(PlanCache, GrowsOnlyForShapesThatComeBack) {
  TestGraph g;
  core::ValueId x = g.input(floats({core::Shape::kUnknown}));
  for (int i = 0; i < 100; ++i) x = g.add(core::ops::Unary{core::ops::UnaryKind::kNeg}, {x});
  const auto compiled = compile(g.model({x}), {{{core::make_reference_backend()}}});
  core::Instance instance(compiled);
  std::vector<std::weak_ptr<const core::Plan>> plans;
  for (int length = 2; length < 100; ++length) {
    plans.push_back(instance.prepare(0, std::array{core::Shape{length}}).plan);
  }
  EXPECT_TRUE(plans.front().expired());
  std::size_t held = 0;
  for (const auto& plan : plans) held += plan.expired() ? 0 : plan.lock()->footprint();
  EXPECT_LE(held, core::PlanCache::kFirstBytes);
  EXPECT_GT(held, core::PlanCache::kFirstBytes / 2);
  EXPECT_EQ(compiled->plans().outlines_made(), 1);

  const auto plans_made_by_a_round = [&] {
    const std::size_t before = compiled->plans().plans_made();
    for (int length = 2; length < 100; ++length) {
      static_cast<void>(instance.prepare(0, std::array{core::Shape{length}}));
    }
    return compiled->plans().plans_made() - before;
  };
  EXPECT_GT(plans_made_by_a_round(), 0);
  EXPECT_EQ(plans_made_by_a_round(), 0);
}

}  // namespace
}  // namespace neurun::test
