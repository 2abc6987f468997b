// Most telling under the `tsan` and `sanitize` presets.
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

constexpr std::uint32_t kSide = 24;
constexpr std::uint32_t kChannels = 16;

/// Each output is the sum of a pixel's channels, less 100, clamped by a FuseCode that is an input.
Model summing_model() {
  Model m;
  const Type image = f32({0, kSide, kSide, kChannels});
  const std::uint32_t one = m.integer(1);
  m.add(
      ANEURALNETWORKS_CONV_2D,
      {m.input(image),
       m.constant(f32({kChannels, 1, 1, kChannels}), Floats(std::size_t{kChannels} * kChannels, 1)),
       m.constant(f32({kChannels}), Floats(kChannels, -100)), one, one, one,
       m.input({ANEURALNETWORKS_INT32})},
      {m.output(image)});
  m.finish();
  return m;
}

/// Each step has its own values, and they take turns in batch size, FuseCode and way to compute.
void check_step(const Compilation& compilation, std::uint32_t step) {
  const Type type = f32({1 + step % 3, kSide, kSide, kChannels});
  const Floats input(std::size_t{type.dimensions[0]} * kSide * kSide * kChannels,
                     static_cast<float>(step % 13));
  const Integers fuse = {static_cast<std::int32_t>(step % 2)};
  Floats output(input.size());
  Execution execution(compilation);
  execution.input(0, input, &type);
  execution.input(1, fuse);
  execution.output(0, output);
  if (step % 5 == 0) {
    Event event;
    EXPECT_EQ(ANeuralNetworksExecution_startCompute(execution, event.out()), kOk);
    EXPECT_EQ(ANeuralNetworksEvent_wait(event), kOk);
  } else {
    EXPECT_EQ(execution.compute(), kOk);
  }
  const float sum = input[0] * kChannels - 100;
  EXPECT_TRUE(output == Floats(input.size(), fuse[0] == 0 ? sum : std::max(sum, 0.0F))) << step;
}

TEST(Concurrency, EightThreadsShareACompilationWhileOthersComeAndGo) {
  constexpr std::uint32_t kSteps = 25;
  const Variable threads("NEURUN_THREADS", "2");
  const Model model = summing_model();
  const Compilation shared = model.compile();
  std::atomic<int> running = 8;
  std::vector<std::jthread> workers;
  workers.reserve(10);
  for (std::uint32_t thread = 0; thread < 8; ++thread) {
    workers.emplace_back([&, thread] {
      for (std::uint32_t step = 0; step < kSteps; ++step)
        check_step(shared, thread * kSteps + step);
      --running;
    });
  }
  for (int thread = 0; thread < 2; ++thread) {
    workers.emplace_back([&] {
      for (std::uint32_t step = 0; step == 0 || running > 0; ++step)
        check_step(model.compile(), step);
    });
  }
}

TEST(Concurrency, AChildFindsItsParentsPendingComputationFailed) {
  const Compilation compilation = doubling_model().compile();
  const Floats input{1, 2};
  Floats output(2);
  Execution execution(compilation);
  execution.input(0, input);
  execution.output(0, output);
  const int fence = eventfd(0, 0);
  Event gate;
  ASSERT_EQ(ANeuralNetworksEvent_createFromSyncFenceFd(fence, gate.out()), kOk);
  const ANeuralNetworksEvent* dependency = gate;
  Event done;
  ASSERT_EQ(ANeuralNetworksExecution_startComputeWithDependencies(execution, &dependency, 1, 0,
                                                                  done.out()),
            kOk);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    const int result = ANeuralNetworksEvent_wait(done);
    done = Event();
    _exit(result);
  }
  eventfd_write(fence, 1);
  close(fence);
  EXPECT_EQ(ANeuralNetworksEvent_wait(done), kOk);
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, W_EXITCODE(kFailed, 0));
}

}  // namespace
}  // namespace neurun::test
