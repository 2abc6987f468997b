// Placement by measurement: the schedule on given costs, and the whole on a fake device.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "engine/fake_device.h"
#include "engine/harness.h"
#include "exec/profile.h"
#include "ops/control/state.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/tensor/generate.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Places = std::vector<std::size_t>;

/// Chains of these lengths from one input, each of which ends in an output.
Graph chains(const std::vector<int>& lengths) {
  TestGraph g;
  const ValueId x = g.input(floats({25}));
  std::vector<ValueId> ends;
  for (const int length : lengths) {
    ValueId& end = ends.emplace_back(x);
    for (int i = 0; i < length; ++i) end = g.add(ops::Unary{ops::UnaryKind::kNeg}, {end});
  }
  return g.finish(ends);
}

TEST(Schedule, ATransferIsMadeOnlyIfItPaysOffInTheEnd) {
  const auto places = [](double each_byte) {
    return schedule(chains({4}),
                    std::array{Costs{{3, 3, 3, 3}}, Costs{{1, 1, 1, 1}, 1, each_byte}});
  };
  EXPECT_EQ(places(0.02), (Places{1, 1, 1, 1}));
  EXPECT_EQ(places(0.04), (Places{0, 0, 0, 0}));
}

TEST(Schedule, ARefusedNodeTakesItsCheapNeighboursAlong) {
  const Costs device{{1, 1, Costs::kNever, 1, 1}, 2};
  EXPECT_EQ(schedule(chains({5}), std::array{Costs{{50, 2, 2, 2, 2}}, device}),
            (Places{1, 1, 0, 0, 0}));
}

TEST(Schedule, ASlowerProcessorTakesABranchThatWouldOtherwiseWait) {
  const Costs device{{10, 10, 8, 8}, 1};
  EXPECT_EQ(schedule(chains({2, 2}), std::array{Costs{{30, 30, 9, 9}}, device}),
            (Places{1, 1, 0, 0}));
}

TEST(Profile, ANearTieGoesToTheSimplerPlacement) {
  Profile profile(2, 0);
  const auto best_of = [&](const std::vector<double>& runs) {
    profile.runs = runs;
    return profile.best_run();
  };
  EXPECT_EQ(best_of({100, 99, 98}), 0);
  EXPECT_EQ(best_of({100, 50, 49}), 1);
  EXPECT_EQ(best_of({100, 50, 40}), 2);
  EXPECT_EQ(best_of({100, Costs::kNever, Costs::kNever}), 0);
}

/// Copies its input, and is very slow either on the test's thread or on all others.
struct Nap {
  static constexpr std::string_view kName = "Nap";
  bool is_slow_on_host;
  std::atomic<int>* runs;
  std::thread::id host = std::this_thread::get_id();

  static void infer(InferContext& context) { context.set_shape(0, context.shape(0)); }
  void eval(const EvalContext& context) const {
    ++*runs;
    if (is_slow_on_host == (std::this_thread::get_id() == host)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(40));
    }
    std::ranges::copy(context.input(0).bytes(), context.output().data());
  }
};

class AutoPlacement : public testing::Test {
 protected:
  AutoPlacement() {
    device->has_odd_layout = false;
    settings.placement.contest = {.devices = {device}, .cache = DiskCache(folder)};
  }
  ~AutoPlacement() override { std::filesystem::remove_all(folder); }

  /// Each nap reads the input and gives an output.
  Model naps(const std::vector<bool>& are_slow_on_host) {
    TestGraph g;
    const ValueId x = g.input(floats({2}));
    std::vector<ValueId> outputs;
    outputs.reserve(are_slow_on_host.size());
    for (const bool is_slow : are_slow_on_host) outputs.push_back(g.add(Nap{is_slow, &runs}, {x}));
    return g.model(outputs);
  }

  /// Throws if it has none.
  static StepReport step_of(const PlanReport& plan, std::uint32_t origin) {
    const auto found = std::ranges::find(plan.steps, std::vector{origin}, &StepReport::origins);
    return plan.steps.at(found - plan.steps.begin());
  }

  static testing::AssertionResult says(const StepReport& step, const std::string& words) {
    return testing::AssertionResult(step.reason.find(words) != std::string::npos) << step.reason;
  }

  std::string folder = fmt::format("{}neurun-auto-{}", testing::TempDir(), getpid());
  std::shared_ptr<FakeDevice> device = std::make_shared<FakeDevice>();
  CompileSettings settings = usual_settings();
  std::atomic<int> runs = 0;
};

TEST_F(AutoPlacement, EachNodeGoesWhereItIsFast) {
  Instance execution(compile(naps({true, false}), settings));
  const PlanReport plan = execution.prepare(0, std::array{Shape{2}}).report();
  EXPECT_EQ(step_of(plan, 0).backend, "fake");
  EXPECT_EQ(step_of(plan, 1).backend, "reference");
  EXPECT_TRUE(says(step_of(plan, 0), "ms on fake; a whole run takes "));
  EXPECT_TRUE(says(step_of(plan, 1), "ms on them together"));
  EXPECT_EQ(run(execution, {argument({2}, Floats{3, 4})}), (Reals{3, 4}));
}

TEST_F(AutoPlacement, ASecondStartMeasuresNothingUnlessTheProfileIsDamagedOrForAnotherMachine) {
  const auto measures = [&] {
    runs = 0;
    EXPECT_EQ(step_of(plan_of(naps({true}), settings), 0).backend, "fake");
    return runs > 0;
  };
  EXPECT_TRUE(measures());
  EXPECT_FALSE(measures());
  std::ofstream(std::filesystem::directory_iterator(folder)->path(), std::ios::app) << '?';
  EXPECT_TRUE(measures());
  settings.placement.contest->machine = "another";
  EXPECT_TRUE(measures());
}

TEST_F(AutoPlacement, NothingIsCompiledForADeviceThatIsTooFarAway) {
  device->delay = std::chrono::milliseconds(5);
  const StepReport step = step_of(plan_of(naps({false}), settings), 0);
  EXPECT_EQ(step.backend, "reference");
  EXPECT_TRUE(says(step, "to fake and back alone takes"));
  EXPECT_EQ(device->lowerings, 0);
}

TEST_F(AutoPlacement, ADeviceThatFailsIsLeftOutThisTimeOnly) {
  device->inject(FakeDevice::Fault::kSubmit);
  const StepReport step = step_of(plan_of(naps({true}), settings), 0);
  EXPECT_EQ(step.backend, "reference");
  EXPECT_TRUE(says(step, "measuring fake failed: an injected failure"));
  EXPECT_EQ(device->in_flight, 0);
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST_F(AutoPlacement, APinnedNodeStays) {
  settings.placement.by_index[0] = settings.placement.order.back();
  EXPECT_EQ(step_of(plan_of(naps({true}), settings), 0).reason, "asked for by index");
  EXPECT_EQ(runs, 0);
}

TEST_F(AutoPlacement, WithoutDevicesTheReasonSaysWhy) {
  settings.placement.contest = {.left_out = {"opencl: it has no GPU"}};
  EXPECT_EQ(plan_of({{chains({1})}}, settings).steps[0].reason, "auto (opencl: it has no GPU)");
}

TEST_F(AutoPlacement, MeasuringTouchesNoStateAndRunsNothingThatZerosWouldBreak) {
  TestGraph g;
  const ValueId zero = g.constant(floats({}), {0});
  const ValueId step = g.input(floats({}));
  const ValueId range = g.add(ops::Range{}, {zero, g.constant(floats({}), {4}), step});
  const ValueId handle = g.constant({DType::kInt32}, {1});
  const ValueId before = g.add(ops::ReadVariable{Shape{2}, true}, {handle}, floats({}));
  const ValueId sum = g.add(ops::Binary{}, {before, g.add(Nap{true, &runs}, {range})});
  g.add_many(ops::AssignVariable{}, {handle, sum}, {});
  Instance execution(compile(g.model({sum}), settings));
  EXPECT_EQ(run(execution, {argument({}, Floats{2})}), (Reals{0, 2}));
  const int submitted = device->submissions;
  EXPECT_EQ(run(execution, {argument({}, Floats{3})}), (Reals{0, 5}));
  EXPECT_GT(device->submissions, submitted);
}

}  // namespace
}  // namespace neurun::test
