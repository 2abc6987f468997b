// What a device is too small for goes to the next backend.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/tuner.h"
#include "backends/reference/reference_backend.h"
#include "exec/instance.h"
#include "gpu/harness.h"
#include "gpu/proxy_driver.h"
#include "support/environment.h"
#include "support/failure.h"

namespace neurun::test {
namespace {

using testing::HasSubstr;

/// Checks the results, and gives a line for each step: its backend and why.
std::string placements(const core::Model& model, std::shared_ptr<const core::Backend> backend) {
  const core::CompileSettings settings{{{std::move(backend), core::make_reference_backend()}}};
  const core::Graph& graph = model.graphs[0];
  std::mt19937 random(seed());
  const std::vector<Bytes> inputs = random_inputs(graph, random);
  core::Instance execution(std::make_shared<core::CompiledModel>(model, settings));
  std::vector<core::Shape> shapes;
  std::vector<core::Argument> arguments;
  for (const core::ValueId id : graph.inputs()) {
    shapes.push_back(graph.type(id).shape);
    arguments.push_back({shapes.back(), inputs[arguments.size()].data()});
  }
  std::string lines;
  for (const auto& step : execution.prepare(0, shapes).report().steps) {
    lines += step.backend + ": " + step.reason + "\n";
  }
  execution.run(0, arguments, {});
  const std::span<const std::byte> got = execution.output(0, 0).bytes();
  EXPECT_TRUE(agree(graph.type(graph.outputs()[0]), {got.begin(), got.end()},
                    run_on_reference(model, inputs).outputs[0], 1e-5));
  return lines;
}

/// Two inputs and a result, of 4 KiB each.
core::Model sum_model() {
  TestGraph g;
  return g.model({g.add(core::ops::Binary{}, {g.input(floats({1024})), g.input(floats({1024}))})});
}

core::Model layer_model(const core::Shape& image, int channels) {
  std::mt19937 random(seed());
  RandomGraph g(random, DType::kInt8);
  return g.model({g.conv(g.any_input(image), channels, 1, 1, {})});
}

TEST_P(Gpu, WhatNoBufferHoldsFallsToTheNextBackend) {
  const auto with_buffers_of = [&](std::size_t bytes, const core::Model& model) {
    const auto small = std::make_shared<ProxyDriver>(*driver);
    small->claimed.largest_buffer = bytes;
    return placements(model, core::gpu::make_backend(small, {}, {}));
  };
  EXPECT_THAT(with_buffers_of(4095, sum_model()), HasSubstr("one of its tensors needs 4096 bytes"));
  EXPECT_THAT(with_buffers_of(4096, sum_model()), HasSubstr("the plan's arena needs"));
  EXPECT_THAT(with_buffers_of(3 * 4096, sum_model()), HasSubstr(GetParam() + ": first choice"));
  // One channel's weights are packed as those of four or eight.
  EXPECT_THAT(with_buffers_of(1 << 15, layer_model({1, 1, 1, 1 << 14}, 1)), HasSubstr("no room"));
}

TEST_P(Gpu, ADeviceWithTooLittleFreeMemoryIsPassedOver) {
  const auto busy = std::make_shared<ProxyDriver>(*driver);
  busy->most_free = 5000;
  const auto backend = core::gpu::make_backend(busy, {}, {});
  EXPECT_THAT(placements(sum_model(), backend), HasSubstr("the device can allocate 5000"));
  EXPECT_TRUE(fails_with(ErrorCode::kUnsupported, "the plan's arena needs", [&] {
    const Bytes zeros(4096);
    run_guarded(sum_model(), {zeros, zeros}, {.placement = {{backend}}});
  }));
}

TEST_P(Gpu, TheDriverKnowsItsMemory) {
  const std::size_t free = driver->free_bytes();
  EXPECT_GT(free, 1U << 20U);
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "out of memory",
                         [&] { std::ignore = driver->allocate(2 * free); }));
  if (GetParam() == "cuda") return;  // Its figure counts other processes too.
  const auto memory = driver->allocate(1024);
  EXPECT_EQ(driver->free_bytes(), free - 1024);
  EXPECT_LT(driver->abilities().largest_buffer, SIZE_MAX);
}

/// Stands for one that takes too many registers. It cannot be launched.
class HungryProgram final : public core::gpu::Program {
 public:
  [[nodiscard]] std::string binary() const override { return {}; }
  [[nodiscard]] core::gpu::Index most_threads() const override { return 24; }
};

TEST_P(Gpu, GroupsShrinkToAKernelsOwnLimit) {
  if (GetParam() == "cuda") return;  // Its compiler fits each kernel to its group.
  const auto weak = std::make_shared<ProxyDriver>(*driver);
  weak->claimed.capability = 0;
  weak->intercept = [](const std::string& source) -> std::unique_ptr<core::gpu::Program> {
    constexpr std::string_view kThreads = "#define THREADS ";
    const int threads = std::stoi(source.substr(source.find(kThreads) + kThreads.size()));
    return threads > 24 ? std::make_unique<HungryProgram>() : nullptr;
  };
  for (const core::Model& model : {sum_model(), layer_model({1, 16, 16, 64}, 32)}) {
    EXPECT_THAT(placements(model, core::gpu::make_backend(weak, {}, {.candidates = 2})),
                HasSubstr("opencl: first choice"));
  }
}

TEST_P(Gpu, ATuningInWhichAllFailIsNotRemembered) {
  const std::filesystem::path folder =
      testing::TempDir() + "neurun-tuning-" + std::to_string(getpid());
  std::filesystem::create_directories(folder);
  const auto failing = std::make_shared<ProxyDriver>(*driver);
  failing->claimed.capability = 0;
  failing->intercept = [](const std::string& /*source*/) -> std::unique_ptr<core::gpu::Program> {
    core::fail(ErrorCode::kUnsupported, "the compiler is busy");
  };
  const auto backend =
      core::gpu::make_backend(failing, {.cache = core::DiskCache(folder)}, {.candidates = 2});
  EXPECT_THAT(placements(layer_model({1, 16, 16, 64}, 32), backend), HasSubstr("is busy"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace neurun::test
