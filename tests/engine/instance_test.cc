#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "engine/harness.h"
#include "exec/plan_cache.h"
#include "ops/control/control_flow.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/tensor/join.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "support/allocations.h"
#include "weights/weight_store.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// Sums each row of 8, into 16 equal columns.
Model row_sums() {
  TestGraph g;
  const ValueId x = g.input(floats({Shape::kUnknown, 8}));
  return g.model({g.add(ops::FullyConnected{}, {x, g.constant(floats({16, 8}), Reals(128, 1))})});
}

TEST(Instance, NewShapesPlanOnceAndRepackNothing) {
  const auto model = compile(row_sums());
  Instance execution(model);
  const Floats ones(80, 1);
  for (const int rows : {1, 10, 3, 1, 10, 3}) {
    EXPECT_EQ(run(execution, {argument({rows, 8}, ones)}), Reals(rows * 16UL, 8));
  }
  EXPECT_EQ(model->plans().plans_made(), 3);
  EXPECT_EQ(model->weights().packings(), 1);
  EXPECT_EQ(run(execution, {argument({0, 8}, ones)}), Reals{});
}

TEST(Instance, ManyShareOneModel) {
  const auto model = compile(row_sums(), usual_settings(3));
  std::atomic<int> right = 0;
  {
    std::array<std::jthread, 6> callers;
    for (float next = 0; std::jthread& caller : callers) {
      caller = std::jthread([&, value = next++] {
        Instance execution(model);
        for (int rows = 4000; rows < 4030; ++rows) {
          const Reals sums = run(execution, {argument({rows, 8}, Floats(rows * 8UL, value))});
          right += sums == Reals(rows * 16UL, 8 * value) ? 1 : 0;
        }
      });
    }
  }
  EXPECT_EQ(right, 6 * 30);
}

TEST(Instance, WorksAgainAfterAnError) {
  CompileSettings settings = usual_settings();
  settings.memory_limit = 50'000;
  Instance execution(compile(row_sums(), settings));
  const Floats ones(8000, 1);
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "limit of 50000",
                         [&] { run(execution, {argument({1000, 8}, ones)}); }));
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "FullyConnected",
                         [&] { run(execution, {argument({1, 7}, ones)}); }));
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidArgument, "takes 1", [&] { run(execution, {}); }));
  EXPECT_EQ(run(execution, {argument({1, 8}, ones)}), Reals(16, 8));
}

TEST(Instance, AResultGoesToItsDestinationOnlyIfItFits) {
  Instance execution(compile(row_sums()));
  Floats room(16, -1);
  const std::array destinations{std::as_writable_bytes(std::span(room))};
  const Floats ones(16, 1);
  execution.run(0, std::array{argument({2, 8}, ones)}, destinations);
  EXPECT_EQ(room, Floats(16, -1));
  EXPECT_EQ(read_reals(execution.output(0, 0)), Reals(32, 8));
  execution.run(0, std::array{argument({1, 8}, ones)}, destinations);
  EXPECT_EQ(room, Floats(16, 8));
}

TEST(Instance, AnInputThatIsAnOutputOutlastsItsBuffer) {
  TestGraph g;
  const ValueId x = g.input(floats({2}));
  Instance execution(compile(g.model({x})));
  Floats given{1, 2};
  run(execution, {argument({2}, given)});
  given = {7, 7};
  EXPECT_EQ(read_reals(execution.output(0, 0)), (Reals{1, 2}));
}

TEST(Instance, AShapeCanDependOnData) {
  TestGraph g;
  const ValueId x = g.add(ops::Unary{ops::UnaryKind::kNeg}, {g.input(floats({4}))});
  const ValueId shaped = g.add(ops::Reshape{}, {x, g.input({DType::kInt32, {2}})});
  Instance execution(compile(g.model({g.add(ops::Concat{1}, {shaped, shaped})})));
  const Floats given{1, 2, 3, 4};
  using Ints = std::vector<std::int32_t>;
  EXPECT_EQ(run(execution, {argument({4}, given), argument({2}, Ints{2, 2})}),
            (Reals{-1, -2, -1, -2, -3, -4, -3, -4}));
  EXPECT_EQ(run(execution, {argument({4}, given), argument({2}, Ints{4, 1})}),
            (Reals{-1, -1, -2, -2, -3, -3, -4, -4}));
  EXPECT_EQ(execution.output(0, 0).shape(), (Shape{4, 2}));
}

/// While n < limit: (list, n, limit) = (list and n, or the list plus n; n + 1; limit).
Model counting_loop(bool grows) {
  const auto arguments = [](TestGraph& g) {
    return std::vector{g.input(floats({Shape::kUnknown})), g.input(floats({1})),
                       g.input(floats({1}))};
  };
  TestGraph main;
  const ValueId list = main.add_many(ops::While{{}, 1, 2}, arguments(main), {floats({})})[0];
  TestGraph condition;
  const std::vector<ValueId> c = arguments(condition);
  const ValueId goes_on =
      condition.add(ops::Compare{ops::CompareKind::kLess}, {c[1], c[2]}, TensorType{DType::kBool});
  TestGraph body;
  const std::vector<ValueId> b = arguments(body);
  const ValueId next = body.add(grows ? Op(ops::Concat{}) : Op(ops::Binary{}), {b[0], b[1]});
  const ValueId count = body.add(ops::Binary{}, {b[1], body.constant(floats({}), {1})});
  return {{main.finish({list}), condition.finish({goes_on}), body.finish({next, count})}};
}

TEST(ControlFlow, ALoopCanGrowItsArguments) {
  Instance execution(compile(counting_loop(true)));
  const auto count_to = [&](float limit) {
    return run(execution,
               {argument({1}, Floats{9}), argument({1}, Floats{0}), argument({1}, Floats{limit})});
  };
  EXPECT_EQ(count_to(4), (Reals{9, 0, 1, 2, 3}));
  EXPECT_EQ(count_to(0), Reals{9});
  EXPECT_EQ(count_to(1), (Reals{9, 0}));
}

TEST(ControlFlow, ALongLoopThatGrowsIsPlannedOnlyOnce) {
  const auto model = compile(counting_loop(true));
  Instance execution(model);
  const Floats zero{0};
  const Floats limit{200};
  const std::vector inputs{argument({1}, zero), argument({1}, zero), argument({1}, limit)};
  const Reals first = run(execution, inputs);
  const std::size_t plans = model->plans().plans_made();
  EXPECT_EQ(run(execution, inputs), first);
  EXPECT_EQ(model->plans().plans_made(), plans);
}

/// Concat(list[:i], item, list[i+skipped:]), as converters write it, for a list of 3 pairs.
Model list_update(int skipped) {
  TestGraph g;
  const auto ints = [&](const Reals& numbers) {
    return g.constant({DType::kInt32, {std::ssize(numbers)}}, numbers);
  };
  const auto starting_with = [&](ValueId first, double rest) {
    return g.add(ops::Concat{}, {g.add(ops::Reshape{}, {first, ints({1})}), ints({rest})});
  };
  const ValueId list = g.input(floats({3, 2}));
  const ValueId item = g.input(floats({1, 2}));
  const ValueId i = g.input({DType::kInt32});
  const ValueId next = g.add(ops::Binary{}, {i, g.constant({DType::kInt32}, {1.0 * skipped})});
  const ValueId head = g.add(ops::Slice{}, {list, ints({0, 0}), starting_with(i, -1)});
  const ValueId tail = g.add(ops::Slice{}, {list, starting_with(next, 0), ints({-1, -1})});
  return g.model({g.add(ops::Concat{}, {head, item, tail})});
}

Reals updated_at(Instance& execution, std::int32_t index) {
  return run(execution, {argument({3, 2}, Floats{1, 2, 3, 4, 5, 6}), argument({1, 2}, Floats{8, 9}),
                         argument({}, std::vector{index})});
}

TEST(ListUpdate, OnePlanServesEveryIndex) {
  const auto model = compile(list_update(1));
  Instance execution(model);
  EXPECT_EQ(updated_at(execution, 0), (Reals{8, 9, 3, 4, 5, 6}));
  EXPECT_EQ(updated_at(execution, 1), (Reals{1, 2, 8, 9, 5, 6}));
  EXPECT_EQ(updated_at(execution, 2), (Reals{1, 2, 3, 4, 8, 9}));
  for (const int index : {-1, 3}) {
    EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "out of range for a list of 3",
                           [&] { updated_at(execution, index); }));
  }
  EXPECT_EQ(model->plans().plans_made(), 1);
}

TEST(ListUpdate, OtherSlicesKeepTheirMeaning) {
  Instance inserts(compile(list_update(0)));
  EXPECT_EQ(updated_at(inserts, 1), (Reals{1, 2, 8, 9, 3, 4, 5, 6}));
  Instance replaces_two(compile(list_update(2)));
  EXPECT_EQ(updated_at(replaces_two, 0), (Reals{8, 9, 5, 6}));
}

TEST(ControlFlow, AnEndlessLoopCanBeEnded) {
  Instance execution(compile(counting_loop(false)));
  const Floats zero{0};
  const Floats never{1e30F};
  const std::vector inputs{argument({1}, zero), argument({1}, zero), argument({1}, never)};
  const auto ends_with = [&](ErrorCode code, const RunControl& control) {
    return fails_with(code, "While", [&] { run(execution, inputs, control); });
  };
  EXPECT_TRUE(
      ends_with(ErrorCode::kDeadlineExceeded, {.loop_timeout = std::chrono::milliseconds(2)}));

  struct CancelOnFirstStep final : StepObserver {
    std::atomic<bool> cancelled = false;
    void step_ran(const StepReport& /*step*/, const StepTiming& /*timing*/) override {
      cancelled = true;
    }
  } observer;
  EXPECT_TRUE(
      ends_with(ErrorCode::kCancelled, {.cancelled = &observer.cancelled, .observer = &observer}));
  EXPECT_EQ(run(execution, {inputs[0], inputs[1], argument({1}, Floats{5})}), Reals{10});
}

TEST(ControlFlow, AWarmBranchAllocatesNothing) {
  const auto branch = [](ops::UnaryKind kind) {
    TestGraph g;
    return g.finish({g.add(ops::Unary{kind}, {g.input(floats({1}))})});
  };
  TestGraph g;
  const std::vector<ValueId> inputs{g.input({DType::kBool, {1}}), g.input(floats({1}))};
  const Graph main = g.finish({g.add(ops::If{{}, 1, 2}, inputs, floats({}))});
  Instance execution(
      compile({{main, branch(ops::UnaryKind::kNeg), branch(ops::UnaryKind::kSquare)}}));
  std::vector<std::uint8_t> condition{1};
  const Floats three{3};
  const std::vector arguments{argument({1}, condition), argument({1}, three)};
  EXPECT_EQ(run(execution, arguments), Reals{-3});
  condition[0] = 0;
  const std::size_t cold = allocations();
  EXPECT_EQ(run(execution, arguments), Reals{9});
  const std::size_t warm = allocations();
  execution.run(0, arguments);
  EXPECT_EQ(allocations(), warm);
  EXPECT_GT(warm, cold);
}

}  // namespace
}  // namespace neurun::test
