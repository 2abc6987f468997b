// Binding buffers and computing.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

struct Executions : testing::Test {
  void bind() {
    execution.input(0, input);
    execution.output(0, output);
  }

  Compilation compilation = doubling_model().compile("neurun-cpu");
  Execution execution{compilation};
  Floats input = {1, 2};
  Floats output = {0, 0};
};

TEST_F(Executions, RefuseBadBindings) {
  const Type longer = f32({3});
  const Type deeper = f32({2, 1});
  const Type integers = i32({2});
  const auto expect_refused = [&](int index, const Type* type, std::size_t length) {
    Floats buffer(4);
    const auto c_type = type != nullptr ? type->c() : ANeuralNetworksOperandType{};
    const auto* given = type != nullptr ? &c_type : nullptr;
    const Memory memory = memory_with(buffer, PROT_READ | PROT_WRITE);
    EXPECT_EQ(ANeuralNetworksExecution_setInput(execution, index, given, buffer.data(), length),
              kBadData);
    EXPECT_EQ(ANeuralNetworksExecution_setOutput(execution, index, given, buffer.data(), length),
              kBadData);
    EXPECT_EQ(
        ANeuralNetworksExecution_setInputFromMemory(execution, index, given, memory, 0, length),
        kBadData);
    EXPECT_EQ(
        ANeuralNetworksExecution_setOutputFromMemory(execution, index, given, memory, 0, length),
        kBadData);
  };
  expect_refused(-1, nullptr, 8);
  expect_refused(1, nullptr, 8);
  expect_refused(0, nullptr, 0);
  expect_refused(0, nullptr, 4);
  expect_refused(0, nullptr, 12);
  expect_refused(0, &longer, 12);
  expect_refused(0, &deeper, 8);
  expect_refused(0, &integers, 8);
  bind();
  EXPECT_EQ(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input.data(), 8), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true), kBadState);
}

TEST_F(Executions, NeedEveryInputAndOutput) {
  execution.input(0, input);
  EXPECT_EQ(execution.compute(), kBadData);
  std::uint32_t rank = 0;
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank), kBadState);
}

TEST_F(Executions, FailWithoutARequiredInput) {
  execution.input(0, Floats());
  execution.output(0, output);
  EXPECT_EQ(execution.compute(), kFailed);
}

TEST_F(Executions, RunOnceAndAreThenFrozen) {
  std::uint32_t rank = 0;
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank), kBadState);
  bind();
  EXPECT_EQ(execution.compute(), kOk);
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandRank(execution, 1, &rank), kBadData);
  EXPECT_EQ(execution.compute(), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_startCompute(execution, Event().out()), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_setReusable(execution, true), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_setMeasureTiming(execution, true), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_setTimeout(execution, 1), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_setLoopTimeout(execution, 1), kBadState);
}

TEST_F(Executions, ReusableOnesReadTheirInputsAgain) {
  ASSERT_EQ(ANeuralNetworksExecution_setReusable(execution, true), kOk);
  bind();
  Burst burst;
  ASSERT_EQ(ANeuralNetworksBurst_create(compilation, burst.out()), kOk);
  EXPECT_EQ(execution.compute(), kOk);
  input[0] = 10;
  EXPECT_EQ(ANeuralNetworksExecution_burstCompute(execution, burst), kOk);
  EXPECT_EQ(output, (Floats{20, 4}));
  EXPECT_EQ(ANeuralNetworksExecution_burstCompute(Execution(doubling_model().compile()), burst),
            kBadData);
}

TEST_F(Executions, LeavePaddingAlone) {
  ASSERT_EQ(ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true), kOk);
  input = {1, 2, 3};
  output = {7, 7, 7};
  bind();
  EXPECT_EQ(execution.compute(), kOk);
  EXPECT_EQ(output, (Floats{2, 4, 7}));
}

TEST_F(Executions, TakeMisalignedAndOverlappingBuffers) {
  for (const auto& [from, to] : {std::pair{1, 14}, {0, 0}, {4, 0}, {0, 4}}) {
    alignas(float) std::array<char, 24> bytes{};
    std::memcpy(bytes.data() + from, input.data(), 8);
    Execution odd(compilation);
    ASSERT_EQ(ANeuralNetworksExecution_setInput(odd, 0, nullptr, bytes.data() + from, 8), kOk);
    ASSERT_EQ(ANeuralNetworksExecution_setOutput(odd, 0, nullptr, bytes.data() + to, 8), kOk);
    EXPECT_EQ(odd.compute(), kOk);
    std::memcpy(output.data(), bytes.data() + to, 8);
    EXPECT_EQ(output, (Floats{2, 4}));
  }
}

TEST_F(Executions, AreMeasuredOnRequest) {
  std::uint64_t duration = 0;
  const Execution of_any_device(doubling_model().compile());
  EXPECT_EQ(ANeuralNetworksExecution_setMeasureTiming(of_any_device, true), kBadData);
  EXPECT_EQ(ANeuralNetworksExecution_setTimeout(of_any_device, 1), kBadData);
  ASSERT_EQ(ANeuralNetworksExecution_setMeasureTiming(execution, true), kOk);
  ASSERT_EQ(ANeuralNetworksExecution_setTimeout(execution, UINT64_MAX), kOk);
  EXPECT_EQ(ANeuralNetworksExecution_getDuration(execution, 0, &duration), kBadState);
  EXPECT_EQ(duration, UINT64_MAX);
  bind();
  ASSERT_EQ(execution.compute(), kOk);
  EXPECT_EQ(ANeuralNetworksExecution_getDuration(execution, 4, &duration), kBadData);
  for (int code = 0; code < 4; ++code) {
    EXPECT_EQ(ANeuralNetworksExecution_getDuration(execution, code, &duration), kOk);
    EXPECT_LT(duration, UINT64_MAX);
  }
}

TEST_F(Executions, InTheBackgroundOutliveTheirHandles) {
  bind();
  Event event;
  ASSERT_EQ(ANeuralNetworksExecution_startCompute(execution, event.out()), kOk);
  execution = Execution(compilation);
  compilation = {};
  int fence = 0;
  EXPECT_EQ(ANeuralNetworksEvent_getSyncFenceFd(event, &fence), kBadData);
  EXPECT_EQ(fence, -1);
  EXPECT_EQ(ANeuralNetworksEvent_wait(event), kOk);
  EXPECT_EQ(output, (Floats{2, 4}));
}

int start_after(const Execution& execution, const ANeuralNetworksEvent* dependency, Event& event) {
  return ANeuralNetworksExecution_startComputeWithDependencies(execution, &dependency, 1, 0,
                                                               event.out());
}

/// Closes the descriptor.
Event event_of(int fence) {
  Event event;
  EXPECT_EQ(ANeuralNetworksEvent_createFromSyncFenceFd(fence, event.out()), kOk);
  close(fence);
  return event;
}

TEST_F(Executions, WaitForAFenceAndOfferOne) {
  const int gate = eventfd(0, 0);
  bind();
  Event first;
  ASSERT_EQ(start_after(execution, event_of(dup(gate)), first), kOk);
  EXPECT_EQ(execution.compute(), kBadState);

  pollfd fence{.fd = -1, .events = POLLIN, .revents = 0};
  EXPECT_EQ(ANeuralNetworksEvent_getSyncFenceFd(first, &fence.fd), kOk);
  EXPECT_EQ(poll(&fence, 1, 0), 0);
  Floats last(2);
  Execution next(compilation);
  next.input(0, output);
  next.output(0, last);
  Event second;
  EXPECT_EQ(start_after(next, event_of(fence.fd), second), kOk);

  input[1] = 5;
  eventfd_write(gate, 1);
  close(gate);
  EXPECT_EQ(ANeuralNetworksEvent_wait(second), kOk);
  EXPECT_EQ(last, (Floats{4, 20}));
}

TEST_F(Executions, FailWithTheirDependencies) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  bind();
  Event event;
  EXPECT_EQ(start_after(execution, event_of(ends[0]), event), kOk);
  close(ends[1]);
  EXPECT_EQ(ANeuralNetworksEvent_wait(event), kFailed);
  EXPECT_EQ(output, (Floats{0, 0}));

  int fence = -1;
  ASSERT_EQ(ANeuralNetworksEvent_getSyncFenceFd(event, &fence), kOk);
  execution = Execution(compilation);
  bind();
  Event refused;
  EXPECT_EQ(start_after(execution, event_of(fence), refused), kFailed);
  EXPECT_EQ(ANeuralNetworksEvent_createFromSyncFenceFd(-1, refused.out()), kBadData);
}

TEST(UnknownShapes, ComeFromTheInputsAndSayWhatWasTooShort) {
  const Compilation compilation = doubling_model(f32({})).compile();
  const Floats input(6, 1);
  const Type type = f32({2, 3});
  for (const std::size_t room : {0U, 5U, 6U, 9U}) {
    Execution execution(compilation);
    EXPECT_EQ(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input.data(), 24), kBadData);
    execution.input(0, input, &type);
    Floats output(room);
    execution.output(0, output);
    const int result = room == 5 ? kTooShort : kOk;
    EXPECT_EQ(execution.compute(), result);
    EXPECT_EQ(execution.shape(0, result), (Indexes{2, 3}));
    EXPECT_EQ(std::count(output.begin(), output.end(), 2), room < 6 ? 0 : 6);
  }
}

TEST(UnknownShapes, MustMatchWhatTheOutputWasBoundAs) {
  Execution execution(doubling_model(f32({0, 0})).compile());
  const Type type = f32({2, 3});
  const Type turned = f32({3, 2});
  const ANeuralNetworksOperandType c_turned = turned.c();
  Floats data(12);
  const Floats input(6);
  execution.input(0, input, &type);
  ASSERT_EQ(ANeuralNetworksExecution_setOutput(execution, 0, &c_turned, data.data(), 24), kOk);
  EXPECT_EQ(execution.compute(), kFailed);
}

TEST(UnknownShapes, CannotBeFenced) {
  Execution execution(doubling_model(f32({0})).compile());
  const Type type = f32({1});
  Floats data(1);
  execution.input(0, data, &type);
  execution.output(0, data);
  EXPECT_EQ(ANeuralNetworksExecution_startComputeWithDependencies(execution, nullptr, 0, 0,
                                                                  Event().out()),
            kBadData);
}

TEST(Parameters, CanChangeWithEveryExecution) {
  Model model;
  const std::uint32_t input = model.input(f32({1}));
  model.add(ANEURALNETWORKS_ELU, {input, model.input({ANEURALNETWORKS_FLOAT32})},
            {model.output(f32({1}))});
  model.finish();
  const Compilation compilation = model.compile();
  const Floats far_below_zero = {-100};
  // More values than are kept compiled, and then some of them again.
  for (int step = 0; step < 30; ++step) {
    const Floats alpha = {static_cast<float>(step < 20 ? step : 39 - step)};
    Floats output(1);
    Execution execution(compilation);
    execution.input(0, far_below_zero);
    execution.input(1, alpha);
    execution.output(0, output);
    EXPECT_EQ(execution.compute(), kOk);
    EXPECT_FLOAT_EQ(output[0], -alpha[0]);
  }
}

TEST(Parameters, CanBeOmittedInOneExecutionAndGivenInTheNext) {
  Model model;
  const std::uint32_t input = model.input(f32({2, 3}));
  model.add(ANEURALNETWORKS_TRANSPOSE, {input, model.input(i32({2}))}, {model.output(f32({0, 0}))});
  model.finish();
  const Compilation compilation = model.compile();
  const Floats matrix = {1, 2, 3, 4, 5, 6};
  for (const Integers& order : {Integers{}, Integers{0, 1}, Integers{}}) {
    Floats output(6);
    Execution execution(compilation);
    execution.input(0, matrix);
    execution.input(1, order);
    execution.output(0, output);
    EXPECT_EQ(execution.compute(), kOk);
    EXPECT_EQ(output, order.empty() ? (Floats{1, 4, 2, 5, 3, 6}) : matrix);
  }
}

}  // namespace
}  // namespace neurun::test
