#include "gpu/harness.h"

#include <cmath>
#include <cstdlib>

#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/tuner.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "graph/print.h"
#include "support/environment.h"

// Drivers and their compilers keep what they allocate.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libOpenCL\nleak:libnvrtc\n";
}

namespace neurun::test {

INSTANTIATE_TEST_SUITE_P(On, Gpu, testing::Values("opencl", "cuda"),
                         [](const auto& each) { return each.param; });

void Gpu::SetUp() {
  namespace gpu = core::gpu;
  const char* given = std::getenv("NEURUN_DEVICE");
  const std::string_view wanted = given != nullptr ? given : "";
  try {
    driver = GetParam() == "cuda"
                 ? gpu::open_cuda(gpu::choose_device(gpu::list_cuda(), wanted))
                 : gpu::open_opencl(gpu::choose_device(gpu::list_opencl(), wanted));
  } catch (const Error& error) {
    // CI installs PoCL.
    ASSERT_FALSE(GetParam() == "opencl" && std::getenv("CI") != nullptr) << error.what();
    GTEST_SKIP() << error.what();
  }
}

core::CompileSettings Gpu::settings() const {
  return {.placement = {{core::gpu::make_backend(driver, {}, {})}}};
}

void Gpu::check(const Trial& trial, const GraphMaker& build) const {
  std::mt19937 random(seed());
  std::string kernels;
  for (int i = 0; i < scaled_cases(trial.cases) && !HasFailure(); ++i) {
    const auto [dtype, relaxed] = trial.precisions[i % trial.precisions.size()];
    RandomGraph graph(random, dtype);
    const std::vector<core::ValueId> outputs = build(graph);
    const core::Model model = graph.model(outputs);
    SCOPED_TRACE(fmt::format("{}{}", relaxed ? "relaxed\n" : "", to_text(model)));
    std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
    if (trial.has_nans) {
      const std::span values(reinterpret_cast<float*>(inputs[0].data()),
                             inputs[0].size() / sizeof(float));
      for (int n = 0; n < 3; ++n) values[random() % values.size()] = NAN;
    }
    const Outcome oracle = run_on_reference(model, inputs);
    Outcome ours;
    EXPECT_NO_THROW(ours = run_guarded(
                        model, inputs,
                        {.placement = {{random_backend(driver, relaxed, trial.favoured, random)}},
                         .optimize = trial.optimize}));
    kernels += ours.kernels;
    for (std::size_t n = 0; n < ours.outputs.size(); ++n) {
      EXPECT_TRUE(
          agree(graph.type(outputs[n]), ours.outputs[n], oracle.outputs[n], relaxed ? 1e-2 : 1e-5))
          << "output " << n << " of\n"
          << ours.kernels;
    }
  }
  EXPECT_NE(kernels.find(trial.expected), std::string::npos) << trial.expected << " never ran";
}

std::shared_ptr<const core::Backend> random_backend(std::shared_ptr<const core::gpu::Driver> driver,
                                                    bool relaxed, const std::string& favoured,
                                                    std::mt19937& random) {
  const auto choose = [&random, favoured](std::span<const std::string> names) {
    const std::size_t first = random() % names.size();
    for (std::size_t i = first; i < first + names.size(); ++i) {
      if (names[i % names.size()].find(favoured) != std::string::npos) return i % names.size();
    }
    return first;
  };
  return core::gpu::make_backend(std::move(driver), {.relaxed = relaxed}, {.choose = choose});
}

Outcome run_on_reference(const core::Model& model, const std::vector<Bytes>& inputs) {
  return run_guarded(model, inputs,
                     {.placement = {{core::make_reference_backend()}}, .optimize = false});
}

}  // namespace neurun::test
