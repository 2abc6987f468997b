#include <thread>

#include "api/fixtures.h"

namespace neurun::test {
namespace {

struct ExecutionTest : testing::Test {
  CompiledModel model{adder()};
  Execution execution{model};
};

TEST_F(ExecutionTest, InputsStartAsZerosAndKeepWhatIsWritten) {
  expect_refusal([&] { static_cast<void>(execution.output(0)); }, "before a run");
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 20}));
  execution.input(0).as<float>()[1] = 5;
  execution.run();
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 25}));
}

TEST_F(ExecutionTest, UsesBoundBuffersInEveryRun) {
  Floats input{1, 2, 3, 4};
  Floats output(5, -1);
  execution.bind_input(0, tensor_ref(input, {2, 2}));
  execution.bind_output(0, std::as_writable_bytes(std::span(output)));
  execution.run();
  input[0] = 7;
  execution.run();
  EXPECT_EQ(output, (Floats{17, 22, 13, 24, -1}));

  execution.bind_output(0, {});
  input[0] = 8;
  execution.run();
  EXPECT_EQ(output[0], 17);
  EXPECT_EQ(floats_of(execution.output(0))[0], 18);
}

TEST_F(ExecutionTest, RefusesBadTensors) {
  const Floats two{1, 2};
  expect_refusal([&] { execution.set_input(1, tensor_ref(two, {1, 2})); }, "no input 1");
  expect_refusal([&] { execution.set_input(0, tensor_ref(two, {2, 1})); },
                 "takes float32[?,2], not float32[2,1]");
  expect_refusal([&] { execution.set_input(0, tensor_ref(Ints{1, 2}, {1, 2})); }, "not int32");
  expect_refusal([&] { execution.bind_input(0, tensor_ref(two, {2, 2})); }, "16 bytes, not 8");
  expect_refusal([&] { static_cast<void>(execution.input(0).as<std::int8_t>()); }, "not int8");
  expect_refusal([&] { execution.resize_input(0, Dims{-1, 2}); }, "negative");
  expect_refusal([&] { execution.resize_input(0, Dims{1LL << 40, 1LL << 40}); }, "");
  expect_refusal([&] { static_cast<void>(execution.with_signature("f")); }, "has none");
}

TEST_F(ExecutionTest, RefusesBadBuffers) {
  Floats memory(4);
  const auto bytes = std::as_writable_bytes(std::span(memory));
  expect_refusal([&] { execution.bind_output(0, bytes.subspan(1)); }, "multiple of 4");
  execution.bind_output(0, bytes.first(4));
  expect_refusal([&] { execution.run(); }, "8 bytes, but its buffer has 4");
  EXPECT_EQ(memory, Floats(4));
  execution.bind_input(0, tensor_ref(std::span(memory).first(2), {1, 2}));
  execution.bind_output(0, bytes.subspan(4));
  expect_refusal([&] { execution.run(); }, "overlaps");
}

TEST_F(ExecutionTest, RecoversFromAShapeThatCannotRun) {
  execution.resize_input(0, Dims{1, 3});
  expect_error([&] { execution.prepare(); }, "[1,3]");
  execution.resize_input(0, Dims{3, 1});
  EXPECT_EQ(dims(execution.output_shape(0)), (Dims{3, 2}));
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 20, 10, 20, 10, 20}));
  execution.resize_input(0, Dims{0, 2});
  EXPECT_FALSE(execution.has_outputs());
  execution.run();
  EXPECT_EQ(dims(execution.output(0).shape), (Dims{0, 2}));
}

TEST_F(ExecutionTest, StopsWhenCancelledOrLateAndRunsAgain) {
  const std::atomic<bool> cancelled = true;
  expect_error([&] { execution.run({.cancelled = &cancelled}); }, "", ErrorCode::kCancelled);
  const auto past = std::chrono::steady_clock::now() - std::chrono::seconds(1);
  expect_error([&] { execution.run({.deadline = past}); }, "", ErrorCode::kDeadlineExceeded);
  EXPECT_FALSE(execution.has_outputs());
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 20}));
}

TEST_F(ExecutionTest, TellsAnObserverOfEachStep) {
  struct Recorder : StepObserver {
    void step_ran(const StepReport& step, const StepTiming& /*timing*/) override {
      operations.push_back(step.operations.at(0));
    }
    std::vector<std::string> operations;
  } recorder;
  execution.run({.observer = &recorder});
  EXPECT_EQ(recorder.operations, std::vector<std::string>{"Binary"});
  EXPECT_EQ(execution.report().steps.size(), 1U);
}

TEST_F(ExecutionTest, ThreadsShareACompiledModel) {
  std::vector<std::jthread> threads;
  for (std::int64_t rows = 1; rows <= 4; ++rows) {
    threads.emplace_back([this, rows] {
      for (int round = 0; round < 20; ++round) {
        Execution own(model);
        own.set_input(0, tensor_ref(Floats(rows * 2, static_cast<float>(rows)), {rows, 2}));
        own.run();
        EXPECT_EQ(floats_of(own.output(0)).back(), 20 + rows);
      }
    });
  }
}

TEST(Execution, WorksAfterRunningOutOfMemory) {
  Execution execution(CompiledModel(adder(), {.memory_limit = 1U << 20U}));
  execution.resize_input(0, Dims{1 << 20, 2});
  expect_error([&] { execution.run(); }, "memory", ErrorCode::kOutOfMemory);
  execution.resize_input(0, Dims{1, 2});
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 20}));
}

TEST(Execution, BuffersOfOldShapesMakeRoom) {
  GraphBuilder graph;
  for (const std::string name : {"a", "b"}) {
    const auto x = graph.input(name, DType::kFloat32, {-1});
    graph.output(name + "2", graph.add(x, x));
  }
  Execution execution(CompiledModel(graph.build(), {.memory_limit = 1U << 20U}));
  constexpr std::int64_t kAll = 100'000;
  for (const std::int64_t first : {kAll - 1, std::int64_t{1}, kAll / 2, kAll - 1}) {
    execution.resize_input(0, Dims{first});
    execution.resize_input(1, Dims{kAll - first});
    std::ranges::fill(execution.input(1).as<float>(), 2);
    std::ranges::fill(execution.input(0).as<float>(), 1);
    execution.run();
    EXPECT_EQ(floats_of(execution.output(0)), Floats(first, 2));
    EXPECT_EQ(floats_of(execution.output(1)), Floats(kAll - first, 4));
  }
  execution.set_input(0, tensor_ref(execution.input(0).as<float>().first(3), Dims{3}));
  execution.run();
  EXPECT_EQ(floats_of(execution.output(0)), Floats(3, 2));
}

TEST(Execution, OwnsTheTextOfStrings) {
  GraphBuilder graph;
  graph.output("y", graph.reshape(graph.input("x", DType::kString, {1}), {1, 1}));
  Execution execution{CompiledModel(graph.build())};
  const auto set_text = [&](char letter) {
    const std::string text(100, letter);
    execution.set_input(0, tensor_ref(std::vector<std::string_view>{text}, {1}));
  };
  set_text('a');
  execution.run();
  set_text('b');
  EXPECT_EQ(execution.output(0).as<std::string_view>()[0], std::string(100, 'a'));
}

TEST(Tensor, ConvertsToAndFromReals) {
  std::vector<std::int8_t> stored(3);
  const Dims shape{3};
  from_reals(std::vector{-1.0, 0.6, 1000.0},
             {DType::kInt8, shape, std::as_writable_bytes(std::span(stored)), 0.5F, 3});
  EXPECT_EQ(stored, (std::vector<std::int8_t>{1, 4, 127}));
  EXPECT_EQ(to_reals({DType::kInt8, shape, std::as_bytes(std::span(stored)), 0.5F, 3}),
            (std::vector{-1.0, 0.5, 62.0}));
  expect_refusal([] { to_reals({.dtype = DType::kString}); }, "not real numbers");
}

}  // namespace
}  // namespace neurun::test
