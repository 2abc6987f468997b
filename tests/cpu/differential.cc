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

std::vector<Bytes> run_reference(const core::Model& model, const std::vector<Bytes>& inputs) {
  return run_guarded(model, inputs,
                     {.placement = {{core::make_reference_backend()}}, .optimize = false})
      .outputs;
}

/// From a few elements of each input to a third of them.
void scatter(const std::vector<float>& values, std::vector<Bytes>& inputs, std::mt19937& random) {
  for (Bytes& input : inputs) {
    const std::span<float> elements(reinterpret_cast<float*>(input.data()),
                                    input.size() / sizeof(float));
    for (std::size_t count = 1 + elements.size() / (3U << random() % 8); count > 0; --count)
      elements[random() % elements.size()] = values[random() % values.size()];
  }
}

/// Appends the names of the kernels that ran to `kernels`.
void check_case(const core::Model& model, const std::vector<Bytes>& inputs, std::string& kernels) {
  const core::Graph& graph = model.graphs[0];
  const std::vector<Bytes> expected = run_reference(model, inputs);
  for (const core::Isa isa : usable_isas()) {
    std::vector<Bytes> on_one_thread;
    for (int threads = 1; threads <= 3; ++threads) {
      const Outcome ours = run_guarded(
          model, inputs, {.placement = {{core::make_cpu_backend(isa)}}, .threads = threads});
      SCOPED_TRACE(fmt::format("{} on {} threads:\n{}", isa, threads, ours.kernels));
      kernels += ours.kernels;
      ASSERT_EQ(ours.warm_allocations, 0);
      if (threads > 1) {
        for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
          ASSERT_TRUE(agree(graph.type(graph.outputs()[i]), ours.outputs[i], on_one_thread[i], 0));
        }
        continue;
      }
      on_one_thread = ours.outputs;
      for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
        ASSERT_TRUE(agree(graph.type(graph.outputs()[i]), ours.outputs[i], expected[i]));
      }
    }
  }
}

/// A model whose shapes are all fixed, with what the reference makes of some inputs.
struct FixedCase {
  core::Model model;
  std::vector<Bytes> inputs;
  std::vector<Bytes> expected;
};

/// The cases' one graph, with each extent open in which they differ. Some files declare no shapes
/// but the inputs'.
core::Model with_open_extents(const std::vector<FixedCase>& cases, bool declares_shapes) {
  core::Model open = cases.front().model;
  core::Graph& graph = open.graphs[0];
  for (core::ValueId id = 0; id < graph.value_count(); ++id) {
    if (graph.value(id).constant) continue;
    core::Shape& shape = graph.value(id).type.shape;
    for (const FixedCase& each : cases) {
      const core::Shape& fixed = each.model.graphs[0].type(id).shape;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] != fixed[axis]) shape[axis] = core::Shape::kUnknown;
      }
    }
    if (!declares_shapes && !graph.is_input(id)) shape = core::Shape::unranked();
  }
  return open;
}

void check_shapes_in_turn(const std::vector<FixedCase>& cases, std::mt19937& random,
                          std::string& kernels) {
  const core::Model open = with_open_extents(cases, random() % 2 == 0);
  SCOPED_TRACE(to_text(open));
  const core::Isa isa = usable_isas().at(random() % usable_isas().size());
  const core::CompileSettings settings{
      .placement = {{core::make_cpu_backend(isa), core::make_reference_backend()}},
      .threads = static_cast<int>(1 + random() % 3)};
  // Both share the plans, and so each also meets shapes that only the other has run.
  const auto compiled = std::make_shared<core::CompiledModel>(open, settings);
  std::array instances{core::Instance(compiled), core::Instance(compiled)};
  for (std::size_t turn = 0; turn < 2 * cases.size(); ++turn) {
    const FixedCase& fixed = cases[turn < cases.size() ? turn : random() % cases.size()];
    const core::Graph& graph = fixed.model.graphs[0];
    SCOPED_TRACE(fmt::format("turn {}, from {}", turn, graph.type(graph.inputs()[0])));
    const Outcome ours =
        run_guarded(instances.at(random() % 4 == 0 ? 1 : 0), graph, fixed.inputs, settings);
    SCOPED_TRACE(fmt::format("{} on {} threads:\n{}", isa, settings.threads, ours.kernels));
    kernels += ours.kernels;
    ASSERT_TRUE(ours.used_reference || ours.warm_allocations == 0);
    for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
      ASSERT_TRUE(agree(graph.type(graph.outputs()[i]), ours.outputs[i], fixed.expected[i]));
    }
  }
}

/// `check` appends the names of the kernels that ran to its last argument.
void for_each_case(const Differential& test,
                   const std::function<void(std::mt19937&, DType, std::string&)>& check) {
  std::mt19937 random(seed());
  std::string kernels;
  for (int i = 0; i < scaled_cases(test.cases); ++i) {
    for (const DType dtype : test.dtypes) {
      check(random, dtype, kernels);
      if (testing::Test::HasFailure()) return;
    }
  }
  for (const std::string& name : test.kernels) {
    EXPECT_TRUE(scaled_cases(100) < 100 || kernels.find(name) != std::string::npos)
        << name << " never ran";
  }
}

}  // namespace

std::vector<core::Isa> usable_isas() {
  std::vector<core::Isa> isas;
  for (const core::IsaCap& cap : core::isa_caps()) {
    const core::Isa isa = core::best_isa() & cap.allowed;
    if (isas.empty() || isas.back() != isa) isas.push_back(isa);
  }
  return isas;
}

void check_against_reference(const Differential& test,
                             const std::function<std::vector<core::ValueId>(RandomGraph&)>& build) {
  for_each_case(test, [&](std::mt19937& random, DType dtype, std::string& kernels) {
    RandomGraph graph(random, dtype);
    const std::vector<core::ValueId> outputs = build(graph);
    const core::Model model = graph.model(outputs);
    SCOPED_TRACE(to_text(model));
    std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
    if (!test.oddities.empty()) scatter(test.oddities, inputs, random);
    for (std::size_t i = 0; test.draw_input != nullptr && i < inputs.size(); ++i)
      test.draw_input(model.graphs[0].type(model.graphs[0].inputs()[i]), inputs[i], random);
    ASSERT_NO_THROW(check_case(model, inputs, kernels));
  });
}

void check_changing_shapes(
    const Differential& test, const Extents& largest,
    const std::function<std::vector<core::ValueId>(RandomGraph&, const Extents&)>& build) {
  for_each_case(test, [&](std::mt19937& random, DType dtype, std::string& kernels) {
    const auto graph_seed = random();
    std::vector<FixedCase> cases(5);
    for (FixedCase& fixed : cases) {
      Extents extents = largest;
      for (int& extent : extents)
        extent = random() % 4 == 0 ? 1 : std::uniform_int_distribution(1, extent)(random);
      std::mt19937 choices(graph_seed);
      RandomGraph graph(choices, dtype);
      const std::vector<core::ValueId> outputs = build(graph, extents);
      fixed.model = graph.model(outputs);
      fixed.inputs = random_inputs(fixed.model.graphs[0], random);
      fixed.expected = run_reference(fixed.model, fixed.inputs);
    }
    ASSERT_NO_THROW(check_shapes_in_turn(cases, random, kernels));
  });
}

}  // namespace neurun::test
