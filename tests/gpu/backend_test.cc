// Everything round the kernels: caches, tuning, errors, the choice of a device.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "api/options/compile.h"
#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/tuner.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "exec/instance.h"
#include "gpu/harness.h"
#include "gpu/proxy_driver.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/tensor/gather.h"
#include "support/environment.h"
#include "support/failure.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using core::CompiledModel;
using core::Instance;
using core::Model;

template <class T>
std::vector<T> run_on(Instance& execution, const std::vector<T>& input,
                      const RunControl& control = {}) {
  const Argument argument{{std::ssize(input)}, reinterpret_cast<const std::byte*>(input.data())};
  execution.run(0, {&argument, 1}, {}, control);
  const std::span<const T> output = execution.output(0, 0).as<T>();
  return {output.begin(), output.end()};
}

/// Gives x * x + 1.
Model square_model() {
  TestGraph g;
  const ValueId square = g.add(ops::Unary{ops::UnaryKind::kSquare}, {g.input(floats({3}))});
  return g.model({g.add(ops::Binary{}, {square, g.constant(floats({}), {1})})});
}

using Floats = std::vector<float>;
using Ints = std::vector<std::int32_t>;

TEST_P(Gpu, AWarmCacheCompilesNothingAndADamagedOneIsRebuilt) {
  const std::filesystem::path folder =
      testing::TempDir() + "neurun-gpu-" + std::to_string(getpid());
  std::mt19937 random(seed());
  RandomGraph g(random, DType::kInt8);
  const ValueId x = g.any_input({1, 16, 16, 64});
  const Model model = g.model({g.conv(x, 32, 1, 1, {})});
  const std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
  const Outcome oracle = run_on_reference(model, inputs);
  const auto counting = std::make_shared<ProxyDriver>(*driver);
  const auto builds_of_a_start = [&] {
    const auto backend =
        gpu::make_backend(counting, {.cache = DiskCache(folder)}, {.candidates = 2});
    EXPECT_EQ(run_guarded(model, inputs, {.placement = {{backend}}}).outputs, oracle.outputs);
    return counting->builds.exchange(0);
  };
  EXPECT_GE(builds_of_a_start(), 2);
  EXPECT_EQ(builds_of_a_start(), 0);
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::filesystem::resize_file(entry, entry.file_size() - 3);
  }
  EXPECT_GE(builds_of_a_start(), 2);
  EXPECT_EQ(builds_of_a_start(), 0);
  counting->version = "newer";
  EXPECT_GE(builds_of_a_start(), 2);
  std::filesystem::remove_all(folder);
}

TEST_P(Gpu, NewShapesUploadNoConstantAgain) {
  const auto counting = std::make_shared<ProxyDriver>(*driver);
  Instance execution(std::make_shared<CompiledModel>(
      square_model(), CompileSettings{{{gpu::make_backend(counting, {}, {})}}}));
  EXPECT_EQ(run_on(execution, Floats{1, 2, 3}), (Floats{2, 5, 10}));
  const int builds = counting->builds;
  EXPECT_EQ(run_on(execution, Floats{0, 1, 2, 3, 4}), (Floats{1, 2, 5, 10, 17}));
  EXPECT_EQ(counting->uploads, 1);
  EXPECT_EQ(counting->builds, builds);
}

TEST_P(Gpu, RunningOutOfMemoryIsAnErrorThatPasses) {
  const auto counting = std::make_shared<ProxyDriver>(*driver);
  Instance execution(std::make_shared<CompiledModel>(
      square_model(), CompileSettings{{{gpu::make_backend(counting, {}, {})}}}));
  counting->is_full = true;
  EXPECT_TRUE(fails_with(ErrorCode::kOutOfMemory, "out of memory",
                         [&] { run_on(execution, Floats{1, 2, 3}); }));
  counting->is_full = false;
  EXPECT_EQ(run_on(execution, Floats{1, 2, 3}), (Floats{2, 5, 10}));
}

TEST_P(Gpu, AForkedChildGetsAnError) {
  auto execution =
      std::make_unique<Instance>(std::make_shared<CompiledModel>(square_model(), settings()));
  EXPECT_EQ(run_on(*execution, Floats{1, 2, 3}), (Floats{2, 5, 10}));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool fails = fails_with(ErrorCode::kInvalidArgument, "forked",
                                  [&] { run_on(*execution, Floats{1, 2, 3}); });
    if (GetParam() == "opencl") execution.reset();  // Which must not wait for the driver.
    _exit(fails ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(run_on(*execution, Floats{0, 1, 2}), (Floats{1, 2, 5}));
}

TEST_P(Gpu, BadValuesFailOnlyTheirRun) {
  TestGraph g;
  const TensorType type{DType::kInt32, {2}};
  const ValueId picked =
      g.add(ops::Gather{}, {g.constant(type.with_shape({3}), {4, 0, -5}), g.input(type)});
  const ValueId quotient =
      g.add(ops::Binary{ops::BinaryKind::kFloorDiv}, {g.constant(type, {9, 9}), picked});
  Instance execution(std::make_shared<CompiledModel>(g.model({quotient}), settings()));
  for (const Ints& bad : {Ints{0, 3}, Ints{-1, 0}}) {
    EXPECT_TRUE(
        fails_with(ErrorCode::kInvalidModel, "out of range", [&] { run_on(execution, bad); }));
  }
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "divided by zero",
                         [&] { run_on(execution, Ints{0, 1}); }));
  EXPECT_EQ(run_on(execution, Ints{0, 2}), (Ints{2, -2}));
}

TEST_P(Gpu, InfinitiesPassThroughALayer) {
  TestGraph g;
  const ValueId weights =
      g.constant(floats({64, 512}), std::vector<double>(std::size_t{64} * 512, -0.3));
  const Model model = g.model({g.add(ops::FullyConnected{}, {g.input(floats({512})), weights})});
  std::mt19937 random(seed());
  Instance execution(std::make_shared<CompiledModel>(
      model, CompileSettings{{{random_backend(driver, false, "tensor", random)}}}));
  Floats input(512, 0.7F);
  input[100] = INFINITY;
  EXPECT_EQ(run_on(execution, input), Floats(64, -INFINITY));
}

TEST_P(Gpu, EachExecutorSharesAGraphWithTheHostFromSeveralThreads) {
  for (const ExecutorKind executor :
       {ExecutorKind::kLinear, ExecutorKind::kDataflow, ExecutorKind::kParallel}) {
    TestGraph g;
    const ValueId x = g.input(floats({3}));
    const ValueId square = g.add(ops::Unary{ops::UnaryKind::kSquare}, {x});
    const ValueId sum = g.add(ops::AddN{}, {square, x});
    CompileSettings mixed = settings();
    mixed.placement.order.push_back(make_reference_backend());
    mixed.executor = executor;
    mixed.threads = 2;
    const auto model =
        std::make_shared<CompiledModel>(g.model({g.add(ops::Binary{}, {sum, square})}), mixed);
    std::vector<std::jthread> threads;
    for (const float value : {2.0F, 3.0F, 4.0F}) {
      threads.emplace_back([&model, value] {
        Instance execution(model);
        for (int run = 0; run < 20; ++run) {
          ASSERT_EQ(run_on(execution, Floats{value, 0, 1}),
                    (Floats{2 * value * value + value, 0, 3}));
        }
      });
    }
  }
}

TEST_P(Gpu, WhatItRefusesGoesToTheCpuBackend) {
  const auto names = [](const std::vector<std::string>& backends) {
    std::string all;
    const CompileSettings made = to_settings({.backends = backends, .cache_dir = "off"});
    for (const auto& backend : made.placement.order) all += fmt::format("{} ", backend->name());
    return all;
  };
  EXPECT_EQ(names({GetParam()}), GetParam() + " cpu reference ");
  EXPECT_EQ(names({GetParam(), "reference"}), GetParam() + " reference ");
}

TEST(GpuChoice, GoesByIndexOrName) {
  const std::vector<DeviceDescription> devices{{"GeForce RTX 4090", true},
                                               {"pthread-znver1", false}};
  EXPECT_EQ(gpu::choose_device(devices, ""), 0);
  EXPECT_EQ(gpu::choose_device(devices, "1"), 1);
  EXPECT_EQ(gpu::choose_device(devices, "4090"), 0);
  EXPECT_EQ(gpu::choose_device(devices, "PTHREAD"), 1);
  for (const char* wanted : {"4", "mali"}) {
    EXPECT_TRUE(fails_with(ErrorCode::kUnsupported, "only 0 (GeForce RTX 4090), 1 (pthread-znver1)",
                           [&] { gpu::choose_device(devices, wanted); }));
  }
}

}  // namespace
}  // namespace neurun::test
