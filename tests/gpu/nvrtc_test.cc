// Compiles the kernel library for NVIDIA's GPUs, which needs none.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>

#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/drivers/nvrtc.h"
#include "backends/gpu/lowering/tiling.h"
#include "exec/plan_cache.h"
#include "gpu/graphs.h"
#include "gpu/harness.h"
#include "support/environment.h"
#include "support/failure.h"

namespace neurun::test {
namespace {

namespace gpu = core::gpu;

/// It compiles, and runs nothing.
class CompilingDriver final : public gpu::Driver {
 public:
  CompilingDriver(const gpu::Nvrtc& nvrtc, int capability)
      : nvrtc_(nvrtc), capability_(capability) {}

  [[nodiscard]] gpu::Abilities abilities() const override {
    gpu::Abilities abilities{gpu::Language::kCuda, true, true, true, capability_, 40, 512, 65536};
    abilities.has_tensor_cores = true;
    return abilities;
  }
  [[nodiscard]] std::string identity() const override { return "none"; }
  [[nodiscard]] std::size_t free_bytes() const override { return SIZE_MAX; }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> allocate(std::size_t /*bytes*/) const override {
    return std::make_unique<core::DeviceMemory>();
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> upload(
      std::span<const std::byte> bytes) const override {
    return allocate(bytes.size());
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> replicate(
      const core::DeviceMemory* /*original*/, std::size_t bytes) const override {
    return allocate(bytes);
  }
  [[nodiscard]] std::unique_ptr<gpu::Program> build(const std::string& source) const override {
    EXPECT_NO_THROW(
        EXPECT_THAT(nvrtc_.compile(source, capability_), testing::StartsWith("\177ELF")));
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

class Nvrtc : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    try {
      nvrtc.emplace(13);
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::optional<gpu::Nvrtc> nvrtc;
};

TEST_P(Nvrtc, WritesPtxForAGpuThatItDoesNotKnow) {
  const int unknown = GetParam() + 1;
  EXPECT_EQ(nvrtc->nearest_known(unknown), GetParam());
  EXPECT_THAT(nvrtc->compile("extern \"C\" __global__ void run() {}", unknown),
              testing::HasSubstr(".target sm_" + std::to_string(GetParam())));
  EXPECT_TRUE(fails_with(ErrorCode::kUnsupported, "compute capability 2.0",
                         [&] { std::ignore = nvrtc->nearest_known(20); }));
}

TEST_P(Nvrtc, CompilesEveryTemplate) {
  const auto driver = std::make_shared<CompilingDriver>(*nvrtc, GetParam());
  std::mt19937 random(seed());
  const auto was_compiled = [&](const std::filesystem::path& file) {
    std::string heading;
    std::getline(std::ifstream(NEURUN_KERNEL_LIBRARY / file), heading);
    return !heading.empty() && driver->sources().find(heading) != std::string::npos;
  };
  // Tries graphs of a kind until one has needed the file.
  const auto compile = [&](const char* file, const GraphMaker& make, Precision precision,
                           const std::string& favoured = {}) {
    for (int i = 0; i < 30 && (i < scaled_cases(1) || !was_compiled(file)); ++i) {
      RandomGraph graph(random, precision.dtype);
      const std::vector<core::ValueId> outputs = make(graph);
      plan(graph.model(outputs), random_backend(driver, precision.relaxed, favoured, random));
    }
  };
  compile("product_tensor.cl", graphs::convolution, kRelaxed, "tensor");
  compile("product.cl", graphs::convolution, kFloat, "tensor");
  compile("product_splits.cl", graphs::deep_layer, kUInt8, "splits");
  compile("product_block.cl", graphs::block, kInt8, "band");
  compile("product_scalar.cl", graphs::matrices, kFloat, "scalar");
  compile("direct.cl", graphs::unusual_layer, kInt8);
  compile("depthwise.cl", graphs::depthwise, kRelaxed);
  compile("pool.cl", graphs::pool_or_resize, kInt8);
  compile("bilinear.cl", graphs::pool_or_resize, kInt8);
  compile("lines.cl", graphs::along_lines, kFloat);
  compile("lines.cl", graphs::normalization, kRelaxed);
  compile("functions.cl", graphs::integers, kFloat);
  compile("attention_splits.cl", graphs::cached_attention, kFloat);
  compile("attention.cl", graphs::attention, kRelaxed);
  compile("block_product.cl", graphs::gated_blocks, kFloat);
  compile("block_gather.cl", graphs::block_lookup, kRelaxed);
  compile("quantize.cl", graphs::dynamic_layer, kFloat);
  compile("encodings.cl", graphs::hybrid_layer, kFloat);
  compile("map.cl", graphs::copy, kInt8);
  for (const auto& entry : std::filesystem::directory_iterator(NEURUN_KERNEL_LIBRARY)) {
    EXPECT_TRUE(entry.path().stem() == "prelude_opencl" || was_compiled(entry.path().filename()))
        << entry.path() << " was never compiled";
  }
}

TEST(TensorCores, AreNotImpliedByTheCapability) {
  EXPECT_TRUE(gpu::has_tensor_cores("NVIDIA GeForce RTX 2060", 75));
  EXPECT_TRUE(gpu::has_tensor_cores("Tesla T4", 75));
  EXPECT_FALSE(gpu::has_tensor_cores("NVIDIA T400", 75));
  EXPECT_FALSE(gpu::has_tensor_cores("NVIDIA GeForce GTX 1660", 75));

  const gpu::Product product{1, 784, 128, 256, 1, 16, 1, 1, true, 4};
  gpu::Abilities turing{gpu::Language::kCuda, true, true, true, 75, 22, 512, 65536};
  for (const bool has_them : {false, true}) {
    turing.has_tensor_cores = has_them;
    const std::vector<gpu::Tiling> tilings = promising_tilings(product, turing);
    EXPECT_EQ(tilings.front().on_tensor_cores, has_them);
    // The tuner times both kinds, in case the name has misled.
    EXPECT_NE(
        std::ranges::count(std::span(tilings).first(12), !has_them, &gpu::Tiling::on_tensor_cores),
        0);
  }
}

INSTANTIATE_TEST_SUITE_P(For, Nvrtc, testing::Values(75, 90),
                         [](const auto& each) { return "sm_" + std::to_string(each.param); });

}  // namespace
}  // namespace neurun::test
