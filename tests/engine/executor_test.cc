// Transfers, batches, waits and errors, under each executor.
#include <gtest/gtest.h>

#include <algorithm>
#include <latch>
#include <set>
#include <thread>

#include "base/error.h"
#include "engine/fake_device.h"
#include "engine/harness.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/tensor/join.h"
#include "ops/tensor/slice.h"
#include "plan/ordering.h"
#include "support/allocations.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Fault = FakeDevice::Fault;
using std::chrono::milliseconds;

/// Copies its input, after calling a function of the test's.
struct Probe {
  static constexpr std::string_view kName = "Probe";
  std::function<void()> on_run;

  static void infer(InferContext& context) { context.set_shape(0, context.shape(0)); }
  void eval(const EvalContext& context) const {
    on_run();
    std::ranges::copy(context.input(0).bytes(), context.output().data());
  }
};

ValueId negated(TestGraph& g, ValueId x) { return g.add(ops::Unary{ops::UnaryKind::kNeg}, {x}); }

class Executors : public testing::TestWithParam<ExecutorKind> {
 protected:
  Executors() {
    device->refuses = [](const Node& node) { return node.op.is<Probe>(); };
    device->has_odd_layout = false;
    settings.executor = GetParam();
    settings.placement.order.insert(settings.placement.order.begin(), device);
  }

  /// The device negates; then it negates again while the host probes; then it subtracts: 2 x.
  [[nodiscard]] Model diamond() {
    TestGraph g;
    const ValueId stem = negated(g, g.input(floats({Shape::kUnknown})));
    const ValueId probed = g.add(Probe{[this] { on_probe(); }}, {stem});
    return g.model({g.add(ops::Binary{ops::BinaryKind::kSub}, {negated(g, stem), probed})});
  }

  static testing::AssertionResult doubles(Instance& execution, const RunControl& control = {},
                                          int size = 2) {
    const Reals result = run(execution, {argument({size}, Floats(size, 3))}, control);
    return testing::AssertionResult(result == Reals(size, 6));
  }

  std::shared_ptr<FakeDevice> device = std::make_shared<FakeDevice>();
  CompileSettings settings = usual_settings(2);
  std::function<void()> on_probe = [] {};
};

INSTANTIATE_TEST_SUITE_P(Each, Executors,
                         testing::Values(ExecutorKind::kLinear, ExecutorKind::kDataflow,
                                         ExecutorKind::kParallel));

std::string operations_in(const PlanReport& plan) {
  std::string text;
  for (const StepReport& step : plan.steps) text += step.operations[0] + " ";
  return text;
}

TEST_P(Executors, AModelOnOneDeviceIsOneBatchRecordedOnce) {
  TestGraph g;
  const ValueId x = g.input(floats({2}));
  const ValueId early = negated(g, x);
  const ValueId late = g.add(ops::Binary{}, {negated(g, g.input(floats({2}))), early});
  Instance execution(compile(g.model({late, early}), settings));
  const Floats given{1, 2};
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(run(execution, {argument({2}, given), argument({2}, given)}), (Reals{-2, -4}));
  }
  EXPECT_EQ(device->recordings, 1);
  EXPECT_EQ(device->submissions, 3);
}

TEST_P(Executors, AValueIsMovedAndConvertedOnce) {
  device->has_odd_layout = true;  // For nodes 2 and 5.
  TestGraph g;
  const ValueId x = g.input(floats({2}));
  std::vector<ValueId> outputs;
  for (const auto kind : {ops::UnaryKind::kNeg, ops::UnaryKind::kAbs, ops::UnaryKind::kExp,
                          ops::UnaryKind::kSin, ops::UnaryKind::kCos, ops::UnaryKind::kTanh}) {
    outputs.push_back(g.add(ops::Unary{kind}, {x}));
  }
  outputs = {g.add(Probe{[] {}}, {outputs[0]}), g.add(Probe{[] {}}, {outputs[0]}), outputs[0],
             outputs[2], outputs[5]};
  settings.optimize = false;
  const PlanReport plan = plan_of(g.model(outputs), settings);
  const auto count = [&](const char* kind) {
    return std::ranges::count(plan.steps, kind,
                              [](const StepReport& step) { return step.operations[0]; });
  };
  EXPECT_EQ(count("Upload"), 1);
  EXPECT_EQ(count("Conversion"), 1);
  EXPECT_EQ(count("Download"), 3);
}

TEST_P(Executors, TheReportGivesReasonsAndDependencies) {
  const PlanReport plan =
      Instance(compile(diamond(), settings)).prepare(0, std::array{Shape{2}}).report();
  ASSERT_EQ(operations_in(plan), "Upload Unary Download Unary Probe Upload Binary Download ");
  EXPECT_EQ(plan.steps[0].reason, "operation 0 reads it on fake");
  EXPECT_EQ(plan.steps[1].reason, "first choice");
  EXPECT_EQ(plan.steps[1].device, "a thread");
  EXPECT_EQ(plan.steps[4].reason,
            "fallback (fake: it would rather not; cpu: it has no kernel for this operation)");
  EXPECT_EQ(plan.steps[6].dependencies, (std::vector<std::uint32_t>{3, 5}));
  EXPECT_EQ(plan.steps[7].reason, "the result is needed on the host");
  EXPECT_GT(plan.device_arena_bytes, 0);
}

TEST_P(Executors, StrictPlacementNamesTheFallback) {
  settings.placement.strict = true;
  Instance strict(compile(diamond(), settings));
  EXPECT_TRUE(fails_with(ErrorCode::kUnsupported,
                         "no fallback for:\n  operation 1 (Probe): fake: it would rather not",
                         [&] { doubles(strict); }));
  settings.placement.by_kind["Probe"] = settings.placement.order.back();
  Instance excused(compile(diamond(), settings));
  EXPECT_TRUE(doubles(excused));
}

TEST_P(Executors, TheHostWorksWhileTheDeviceDoes) {
  int submitted_before_probe = 0;
  on_probe = [&] { submitted_before_probe = device->submissions; };
  Instance execution(compile(diamond(), settings));
  EXPECT_TRUE(doubles(execution));
  EXPECT_EQ(submitted_before_probe, 2);
}

TEST_P(Executors, ALargerShapeGrowsTheDeviceArena) {
  Instance execution(compile(diamond(), settings));
  for (const int size : {2, 500, 2, 500, 0}) EXPECT_TRUE(doubles(execution, {}, size));
  EXPECT_EQ(device->recordings, 3 * 3);
}

TEST_P(Executors, AnyFailureOfTheDeviceDrainsItAndTheNextRunWorks) {
  for (const auto& [fault, events] : {std::pair{Fault::kAllocate, 1},
                                      {Fault::kRecord, 3},
                                      {Fault::kSubmit, 3},
                                      {Fault::kCommand, 7}}) {
    for (int spared = 0; spared < events; ++spared) {
      Instance execution(compile(diamond(), settings));
      device->inject(fault, spared);
      EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "injected", [&] { doubles(execution); }));
      EXPECT_EQ(device->in_flight, 0);
      EXPECT_TRUE(doubles(execution));
    }
  }
}

TEST_P(Executors, AFailureOnTheHostDrainsTheDevice) {
  device->delay = milliseconds(1);
  Instance execution(compile(diamond(), settings));
  on_probe = [] { fail(ErrorCode::kInvalidModel, "it broke"); };
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "operation 1 (Probe): it broke",
                         [&] { doubles(execution); }));
  EXPECT_EQ(device->in_flight, 0);
  on_probe = [] {};
  EXPECT_TRUE(doubles(execution));
}

TEST_P(Executors, CancellationAndDeadlinesStopTheRun) {
  Instance execution(compile(diamond(), settings));
  std::atomic<bool> cancelled = false;
  on_probe = [&] { cancelled = true; };
  EXPECT_TRUE(fails_with(ErrorCode::kCancelled, "cancelled",
                         [&] { doubles(execution, {.cancelled = &cancelled}); }));
  EXPECT_EQ(device->submissions, 2);

  cancelled = false;
  device->delay = milliseconds(3);
  EXPECT_TRUE(fails_with(ErrorCode::kDeadlineExceeded, "deadline", [&] {
    doubles(execution, {.deadline = RunControl::Clock::now() + milliseconds(2)});
  }));
  EXPECT_FALSE(cancelled) << "the probe ran after the deadline";
  EXPECT_EQ(device->in_flight, 0);
  EXPECT_TRUE(doubles(execution));
}

TEST_P(Executors, AnObserverHearsOfEachStepOnce) {
  struct Listener final : StepObserver {
    std::multiset<std::uint32_t> steps;
    void step_ran(const StepReport& step, const StepTiming& timing) override {
      steps.insert(step.index);
      EXPECT_LE(timing.start, timing.end);
      EXPECT_EQ(timing.thread == StepTiming::kOnDevice, step.backend == "fake");
    }
  } listener;
  Instance execution(compile(diamond(), settings));
  EXPECT_TRUE(doubles(execution, {.observer = &listener}));
  EXPECT_EQ(listener.steps, (std::multiset<std::uint32_t>{0, 1, 2, 3, 4, 5, 6, 7}));
}

/// The sum of some branches, each of which repeats a step.
Model fan(int branches, int length, const Op& step) {
  TestGraph g;
  const ValueId x = g.input(floats({256}));
  std::vector<ValueId> ends(branches, x);
  for (ValueId& end : ends) {
    for (int i = 0; i < length; ++i) end = g.add(step, {end});
  }
  return g.model({g.add(ops::AddN{}, ends)});
}

TEST_P(Executors, BranchesReuseTheirOwnMemory) {
  const PlanReport plan = plan_of(fan(2, 20, Probe{[] {}}), settings);
  EXPECT_LE(plan.arena_bytes, 4 * 256 * sizeof(float));
}

/// Whether the dependencies alone keep apart every two blocks that share memory.
testing::AssertionResult orders_its_overlaps(const PlanReport& plan) {
  std::vector<std::set<std::uint32_t>> ancestors;
  for (const StepReport& step : plan.steps) {
    std::set<std::uint32_t> all(step.dependencies.begin(), step.dependencies.end());
    for (const std::uint32_t id : step.dependencies) {
      all.insert(ancestors[id].begin(), ancestors[id].end());
    }
    ancestors.push_back(all);
  }
  for (const BlockReport& a : plan.blocks) {
    for (const BlockReport& b : plan.blocks) {
      if (&a != &b && a.first_step <= b.first_step && a.offset < b.offset + b.bytes &&
          b.offset < a.offset + a.bytes && !ancestors[b.first_step].contains(a.last_step)) {
        return testing::AssertionFailure() << "steps " << a.last_step << " and " << b.first_step;
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Executors, ManyLargeBranchesTakeAtMostTwiceTheLinearArena) {
  constexpr int kSize = 40'000;
  TestGraph g;
  const ValueId x = g.input(floats({kSize}));
  const Probe copy{[] {}};
  std::vector<ValueId> ends;
  for (int branch = 0; branch < 12; ++branch) {
    const ValueId scaled =
        g.add(ops::Binary{ops::BinaryKind::kMul}, {x, g.constant(floats({}), {1.0 * branch})});
    ends.push_back(
        g.add(ops::Slice{}, {g.add(copy, {scaled}), g.integers({branch}), g.integers({1})}));
  }
  const Model model = g.model({g.add(ops::Concat{}, ends)});
  settings = usual_settings(3);
  const std::size_t linear = plan_of(model, settings).arena_bytes;
  settings.executor = GetParam();
  const PlanReport plan = plan_of(model, settings);
  EXPECT_LE(plan.arena_bytes, 2 * linear);
  if (GetParam() != ExecutorKind::kLinear) {
    EXPECT_TRUE(orders_its_overlaps(plan));
    EXPECT_GT(
        std::ranges::count(plan.steps, std::vector<std::uint32_t>(), &StepReport::dependencies), 1);
  }
  Instance execution(compile(model, settings));
  EXPECT_EQ(run(execution, {argument({kSize}, Floats(kSize, 1))}),
            (Reals{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_P(Executors, AWarmRunOnTheHostAllocatesNothing) {
  TestGraph g;
  const ValueId x = g.input(floats({256}));
  const ValueId sum =
      g.add(ops::Binary{}, {negated(g, x), g.add(ops::Unary{ops::UnaryKind::kAbs}, {x})});
  settings.placement.order.erase(settings.placement.order.begin());
  Instance execution(compile(g.model({sum}), settings));
  const Floats given(256, -1);
  const std::vector inputs{argument({256}, given)};
  EXPECT_EQ(run(execution, inputs), Reals(256, 2));
  const std::size_t warm = allocations();
  execution.run(0, inputs);
  EXPECT_EQ(allocations(), warm);
}

TEST_P(Executors, APlanTooLongForTheAncestryTableRunsInOrder) {
  Instance execution(compile(fan(2, Ancestry::kMostSteps / 2 + 1, Probe{[] {}}), settings));
  EXPECT_EQ(run(execution, {argument({256}, Floats(256, 1))}), Reals(256, 2));
}

TEST_P(Executors, OneOfManyFailuresReachesTheCaller) {
  std::atomic<bool> breaks = true;
  const Probe probe{[&] { require(!breaks, "it broke"); }};
  Instance execution(compile(fan(6, 2, probe), settings));
  const Floats ones(256, 1);
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "it broke",
                         [&] { run(execution, {argument({256}, ones)}); }));
  breaks = false;
  EXPECT_EQ(run(execution, {argument({256}, ones)}), Reals(256, 6));
}

TEST(ParallelExecutor, RunsBranchesAtOnce) {
  std::latch all_running(3);
  CompileSettings settings = usual_settings(3);
  settings.executor = ExecutorKind::kParallel;
  Instance execution(compile(fan(3, 1, Probe{[&] { all_running.arrive_and_wait(); }}), settings));
  EXPECT_EQ(run(execution, {argument({256}, Floats(256, 1))}), Reals(256, 3));
}

}  // namespace
}  // namespace neurun::test
