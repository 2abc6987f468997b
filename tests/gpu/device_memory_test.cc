// Binding the caller's device memory, through the public API.

#include "backends/gpu/drivers/cuda_api.h"
#include "gpu/harness.h"
#include "neurun/neurun.h"
#include "support/failure.h"

namespace neurun::test {
namespace {

using Six = std::array<float, 6>;

/// Gives x + x.
neurun::Execution doubling_on(const std::string& backend, bool relaxed = false) {
  neurun::GraphBuilder graph;
  const auto x = graph.input("x", DType::kFloat32, {6});
  graph.output("y", graph.add(x, x));
  return neurun::Execution(neurun::CompiledModel(
      graph.build(), {.backends = {{backend}}, .relaxed = relaxed, .cache_dir = "off"}));
}

std::vector<float> run_and_read(neurun::Execution& execution) {
  execution.run();
  const std::span<const float> result = execution.output(0).as<float>();
  return {result.begin(), result.end()};
}

TEST_P(Gpu, HostMemoryIsNoDeviceMemory) {
  alignas(16) const Six input{1, 2, 3, 4, 5, 6};
  const Dims shape{6};
  neurun::Execution execution = doubling_on(GetParam());
  execution.bind_device_input(0, tensor_ref(input, shape));
  const bool is_cuda = GetParam() == "cuda";
  EXPECT_TRUE(fails_with(is_cuda ? ErrorCode::kInvalidArgument : ErrorCode::kUnsupported,
                         is_cuda ? "not memory of the CUDA device" : "only the cuda backend",
                         [&] { execution.run(); }));
  execution.bind_input(0, tensor_ref(input, shape));
  EXPECT_EQ(run_and_read(execution), (std::vector<float>{2, 4, 6, 8, 10, 12}));
}

TEST_P(Gpu, TensorsPassBetweenModelsOnTheDevice) {
  if (GetParam() != "cuda") GTEST_SKIP() << "only cuda binds device memory";
  const auto memory = driver->allocate(256);
  auto* start =
      reinterpret_cast<std::byte*>(static_cast<const core::gpu::cuda::Memory&>(*memory).address());
  const Dims shape{6};
  for (const bool relaxed : {false, true}) {
    neurun::Execution first = doubling_on("cuda", relaxed);
    neurun::Execution second = doubling_on("cuda", relaxed);
    for (const int offset : {0, 64, 0}) {
      const std::span between(start + offset, sizeof(Six));
      const auto last = static_cast<float>(offset);
      first.set_input(0, tensor_ref(Six{1, 2, 3, 4, 5, last}, shape));
      first.bind_device_output(0, between);
      first.run();
      second.bind_device_input(0, {.shape = shape, .bytes = between});
      EXPECT_EQ(run_and_read(second), (std::vector<float>{4, 8, 12, 16, 20, 4 * last}));
    }
    first.bind_output(0, {});
    EXPECT_EQ(run_and_read(first), (std::vector<float>{2, 4, 6, 8, 10, 0}));
    first.bind_device_output(0, {start + 4, sizeof(Six)});
    EXPECT_TRUE(fails_with(ErrorCode::kInvalidArgument, "aligned to 16", [&] { first.run(); }));
  }
}

TEST(DeviceMemory, IsNeverTouchedByTheHost) {
  // Any access to this page would end the test.
  auto* nowhere = reinterpret_cast<std::byte*>(std::uintptr_t{256});
  const Dims shape{6};
  neurun::Execution execution = doubling_on("cpu");
  execution.bind_device_output(0, {nowhere, sizeof(Six)});
  EXPECT_TRUE(
      fails_with(ErrorCode::kInvalidArgument, "the host uses it", [&] { execution.run(); }));
  execution.bind_device_output(0, {nowhere, 8});
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidArgument, "takes 24 bytes", [&] { execution.run(); }));
  execution.bind_output(0, {});
  execution.bind_device_input(0, {.shape = shape, .bytes = {nowhere, sizeof(Six)}});
  EXPECT_TRUE(
      fails_with(ErrorCode::kInvalidArgument, "the host uses it", [&] { execution.run(); }));
}

}  // namespace
}  // namespace neurun::test
