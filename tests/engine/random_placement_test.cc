// Random branchy graphs, scattered over backends and run by each executor, against the reference.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "engine/fake_device.h"
#include "engine/harness.h"
#include "graph/print.h"
#include "ops/convert/convert.h"
#include "ops/tensor/join.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "support/environment.h"
#include "support/random_graph.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// One more operation on any of the images so far. They all have one height and width.
ValueId branch_off(RandomGraph& g, const std::vector<ValueId>& images) {
  const auto pick = [&] {
    return images[g.between(g.chance(50) ? 0 : std::ssize(images) / 2, std::ssize(images) - 1)];
  };
  const ValueId x = pick();
  const Shape shape = g.shape(x);
  const auto with_shape_of_x = [&] {
    const ValueId other = pick();
    return g.shape(other) == shape ? other : g.conv(other, static_cast<int>(shape[3]), 1, 1, {});
  };
  switch (g.between(0, 10)) {
    case 0:
      return g.conv(x, g.between(1, 8), g.one_of({1, 3}), 1, RandomGraph::same());
    case 1:
      return g.binary(ops::BinaryKind::kAdd, x, with_shape_of_x());
    case 2: {
      const ValueId flat =
          g.add(ops::Reshape{}, {x, g.integers({-1, g.chance(50) ? shape[3] : 1})});
      return g.add(ops::Reshape{}, {g.chance(50) ? flat : g.activation(flat),
                                    g.integers({shape.begin(), shape.end()})});
    }
    case 3:
      if (shape[3] == 1) break;
      return g.add_many(ops::Split{},
                        {x, g.integers({3}), g.integers({g.between(1, shape[3] - 1), -1})},
                        {g.type(x), g.type(x)})[g.between(0, 1)];
    case 4:
      if (shape[3] > 16) break;
      return g.add(ops::Concat{3}, {x, pick()});
    case 5: {
      const ValueId both = g.add(ops::Concat{0}, {x, with_shape_of_x()});
      return g.add_many(ops::Split{}, {g.chance(50) ? both : g.activation(both), g.integers({0})},
                        {g.type(x), g.type(x)})[g.between(0, 1)];
    }
    case 6: {
      const int axis = g.one_of({0, 0, 1, 3, 4});
      const ValueId both = g.add(ops::Pack{axis}, {x, with_shape_of_x()});
      return g.add_many(ops::Unpack{axis}, {g.chance(50) ? both : g.activation(both)},
                        {g.type(x), g.type(x)})[g.between(0, 1)];
    }
    case 7: {
      const int axis = g.between(0, 3);
      std::vector<std::int64_t> begin(4);
      begin[axis] = g.between(0, static_cast<int>(shape[axis]));
      const ValueId both = g.add(ops::Concat{axis}, {x, with_shape_of_x()});
      return g.add(ops::Slice{},
                   {both, g.integers(begin), g.integers({shape.begin(), shape.end()})});
    }
    case 8:
      return g.add(ops::Cast{}, {x});
    default:
      break;
  }
  return g.activation(x);
}

Model branchy_model(RandomGraph& g) {
  const Shape shape{1, g.between(1, 4), g.between(1, 4), g.between(1, 6)};
  std::vector<ValueId> images{g.any_input(shape), g.any_input(shape)};
  for (int nodes = g.between(2, 24); nodes > 0; --nodes) images.push_back(branch_off(g, images));
  const ValueId last = images.back();
  std::erase_if(images, [&](ValueId id) {
    return id != last && !g.chance(g.graph().users(id).empty() ? 80 : 10);
  });
  return g.model(images);
}

CompileSettings scattered(RandomGraph& g, ExecutorKind executor) {
  CompileSettings settings =
      usual_settings(g.between(executor == ExecutorKind::kParallel ? 2 : 1, 4));
  settings.executor = executor;
  settings.optimize = g.chance(90);
  std::vector<PlacementRules::BackendPtr> backends = settings.placement.order;
  for (int devices = g.between(0, 2); devices > 0; --devices) {
    auto device = std::make_shared<FakeDevice>(fmt::format("fake{}", devices), g.between(0, 999));
    device->has_odd_layout = g.chance(50);
    backends.push_back(device);
  }
  // Runs of one backend are what lets values share memory.
  const int loyalty = g.one_of({0, 70, 95});
  PlacementRules::BackendPtr backend = backends.back();
  for (std::uint32_t node = 0; node < g.graph().node_limit(); ++node) {
    if (!g.chance(loyalty)) backend = backends[g.between(0, std::ssize(backends) - 1)];
    settings.placement.by_index[node] = backend;
  }
  return settings;
}

std::vector<Reals> outputs_of(Instance& execution, const Graph& graph,
                              const std::vector<Argument>& inputs) {
  execution.run(0, inputs);
  std::vector<Reals> outputs;
  outputs.reserve(graph.outputs().size());
  for (std::size_t i = 0; i < graph.outputs().size(); ++i)
    outputs.push_back(read_reals(execution.output(0, i)));
  return outputs;
}

void check_scattered(std::mt19937& random, DType dtype) {
  RandomGraph g(random, dtype);
  const Model model = branchy_model(g);
  const Graph& graph = model.graphs[0];
  SCOPED_TRACE(to_text(model));
  Instance oracle(compile(model, {.placement = {{make_reference_backend()}}, .optimize = false}));
  const auto is_close = [&](double ours, double theirs) {
    return std::abs(ours - theirs) <= (g.is_float() ? 5e-5 * (1 + std::abs(theirs)) : 0);
  };
  for (const ExecutorKind executor :
       {ExecutorKind::kLinear, ExecutorKind::kDataflow, ExecutorKind::kParallel}) {
    Instance execution(compile(model, scattered(g, executor)));
    // A second run has other inputs, so that results left from the first cannot pass.
    for (int round = 0; round < 2; ++round) {
      std::vector<Argument> inputs;
      for (const ValueId id : graph.inputs()) {
        const ValueId data = g.any_constant(graph.type(id), 2);
        inputs.push_back({graph.type(id).shape, g.graph().value(data).view().data()});
      }
      const std::vector<Reals> ours = outputs_of(execution, graph, inputs);
      const std::vector<Reals> theirs = outputs_of(oracle, graph, inputs);
      for (std::size_t i = 0; i < ours.size(); ++i) {
        ASSERT_TRUE(std::ranges::equal(ours[i], theirs[i], is_close))
            << "output " << i << " with " << kExecutorNames.at(static_cast<std::size_t>(executor));
      }
    }
  }
}

TEST(RandomPlacement, EveryExecutorEqualsTheReference) {
  const char* percent = std::getenv("NEURUN_TEST_PERCENT");
  std::mt19937 random(seed());
  for (int round = 2 * (percent != nullptr ? std::stoi(percent) : 100); round > 0 && !HasFailure();
       --round) {
    check_scattered(random, round % 2 == 0 ? DType::kFloat32 : DType::kInt8);
  }
}

}  // namespace
}  // namespace neurun::test
