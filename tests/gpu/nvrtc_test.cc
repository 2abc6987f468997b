// Compiles the kernel library for NVIDIA's GPUs, which needs none.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>

#include "backends/gpu/drivers/nvrtc.h"
#include "exec/plan_cache.h"
#include "gpu/graphs.h"
#include "gpu/harness.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

namespace gpu = core::gpu;

/// It compiles, and runs nothing.
class CompilingDriver final : public gpu::Driver {
 public:
  CompilingDriver(const gpu::Nvrtc& nvrtc, int capability)
      : nvrtc_(nvrtc), capability_(capability) {}

  [[nodiscard]] gpu::Abilities abilities() const override {
    return {gpu::Language::kCuda, true, true, true, capability_, 40, 512, 65536};
  }
  [[nodiscard]] std::string identity() const override { return "none"; }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> allocate(std::size_t /*bytes*/) const override {
    return std::make_unique<core::DeviceMemory>();
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> upload(
      std::span<const std::byte> bytes) const override {
    return allocate(bytes.size());
  }
  [[nodiscard]] std::unique_ptr<gpu::Program> build(const std::string& source) const override {
    EXPECT_THAT(nvrtc_.compile(source, capability_), testing::StartsWith("\177ELF"));
    const std::scoped_lock lock(mutex_);
    sources_ += source;
    return nullptr;
  }
  [[nodiscard]] std::unique_ptr<gpu::Program> load(const std::string& /*binary*/) const override {
    return nullptr;
  }
  [[nodiscard]] std::unique_ptr<gpu::PinnedMemory> pin(std::size_t /*bytes*/) const override {
    return nullptr;
  }
  [[nodiscard]] std::unique_ptr<gpu::Stream> make_stream() const override { return nullptr; }

  [[nodiscard]] const std::string& sources() const { return sources_; }

 private:
  const gpu::Nvrtc& nvrtc_;
  int capability_;
  mutable std::mutex mutex_;
  mutable std::string sources_;
};

void plan(const core::Model& model, std::shared_ptr<const core::Backend> backend) {
  const core::CompiledModel compiled(model, {.placement = {{std::move(backend)}}});
  const auto declared = [&](core::ValueId id) {
    return core::KnownInput{&model.graphs[0].type(id)};
  };
  std::shared_ptr<const core::Plan> made;
  compiled.plans().update(made, 0, 0, {declared, nullptr});
}

class Nvrtc : public testing::TestWithParam<int> {};

TEST_P(Nvrtc, CompilesEveryTemplate) {
  std::optional<gpu::Nvrtc> nvrtc;
  try {
    nvrtc.emplace(13);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  const auto driver = std::make_shared<CompilingDriver>(*nvrtc, GetParam());
  const std::vector<std::pair<GraphMaker, Trial>> trials{
      {graphs::convolution, {1, {kFloat, kRelaxed}, "tensor"}},
      {graphs::deep_layer, {1, {kUInt8}, "splits"}},
      {graphs::block, {1, {kInt8}, "band"}},
      {graphs::matrices, {1, {kFloat}, "scalar"}},
      {graphs::unusual_layer, {1, {kInt8}}},
      {graphs::depthwise, {1, {kRelaxed}}},
      {graphs::pool_or_resize, {3, {kInt8}}},
      {graphs::along_lines, {2, {kFloat}}},
      {graphs::elementwise, {1, {kFloat}}},
      {graphs::conversions, {1, {kInt8}}},
      {graphs::integers, {1, {kFloat}}},
      {graphs::copy, {1, {kInt8}}}};
  std::mt19937 random(seed());
  for (const auto& [build, trial] : trials) {
    for (int i = 0; i < scaled_cases(trial.cases); ++i) {
      for (const auto [dtype, relaxed] : trial.precisions) {
        RandomGraph graph(random, dtype);
        const std::vector<core::ValueId> outputs = build(graph);
        ASSERT_NO_THROW(
            plan(graph.model(outputs), random_backend(driver, relaxed, trial.favoured, random)));
      }
    }
  }
  const std::filesystem::path folder = NEURUN_KERNEL_LIBRARY;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::string heading;
    std::getline(std::ifstream(entry.path()), heading);
    EXPECT_TRUE(entry.path().stem() == "prelude_opencl" ||
                driver->sources().find(heading) != std::string::npos)
        << entry.path() << " was never compiled";
  }
}

INSTANTIATE_TEST_SUITE_P(For, Nvrtc, testing::Values(75, 90),
                         [](const auto& each) { return "sm_" + std::to_string(each.param); });

}  // namespace
}  // namespace neurun::test
