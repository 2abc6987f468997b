#include "cpu/differential.h"

#include <gtest/gtest.h>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "graph/print.h"
#include "support/comparison.h"
#include "support/environment.h"

namespace neurun::test {
namespace {

/// Appends the names of the kernels that ran to `kernels`.
void check_case(const core::Model& model, std::mt19937& random, std::string& kernels) {
  const core::Graph& graph = model.graphs[0];
  const std::vector<Bytes> inputs = random_inputs(graph, random);
  const Outcome oracle = run_guarded(
      model, inputs, {.placement = {{core::make_reference_backend()}}, .optimize = false});
  for (const core::Isa isa : core::known_isas()) {
    if (!core::cpu_has(isa)) continue;
    std::vector<Bytes> on_one_thread;
    for (int threads = 1; threads <= 3; ++threads) {
      const Outcome ours = run_guarded(
          model, inputs, {.placement = {{core::make_cpu_backend(isa)}}, .threads = threads});
      SCOPED_TRACE(fmt::format("{} on {} threads:\n{}", isa, threads, ours.kernels));
      kernels += ours.kernels;
      ASSERT_EQ(ours.warm_allocations, 0);
      if (threads > 1) {
        ASSERT_TRUE(ours.outputs == on_one_thread);
        continue;
      }
      on_one_thread = ours.outputs;
      for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
        ASSERT_TRUE(agree(graph.type(graph.outputs()[i]), ours.outputs[i], oracle.outputs[i]));
      }
    }
  }
}

}  // namespace

void check_against_reference(const Differential& test,
                             const std::function<std::vector<core::ValueId>(RandomGraph&)>& build) {
  std::mt19937 random(seed());
  std::string kernels;
  for (int i = 0; i < scaled_cases(test.cases); ++i) {
    for (const DType dtype : test.dtypes) {
      RandomGraph graph(random, dtype);
      const std::vector<core::ValueId> outputs = build(graph);
      const core::Model model = graph.model(outputs);
      SCOPED_TRACE(to_text(model));
      ASSERT_NO_THROW(check_case(model, random, kernels));
      if (testing::Test::HasFailure()) return;
    }
  }
  for (const std::string& name : test.kernels) {
    EXPECT_TRUE(scaled_cases(100) < 100 || kernels.find(name) != std::string::npos)
        << name << " never ran";
  }
}

}  // namespace neurun::test
