#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "exec/instance.h"
#include "support/failure.h"
#include "support/test_graph.h"
#include "tensor/values.h"

namespace neurun::test {

inline core::CompileSettings usual_settings(int threads = 1) {
  return {.placement = {{core::make_cpu_backend(core::best_isa()), core::make_reference_backend()}},
          .threads = threads};
}

inline std::shared_ptr<core::CompiledModel> compile(
    const core::Model& model, const core::CompileSettings& settings = usual_settings()) {
  return std::make_shared<core::CompiledModel>(model, settings);
}

template <class T>
core::Argument argument(const core::Shape& shape, const std::vector<T>& elements) {
  return {shape, reinterpret_cast<const std::byte*>(elements.data())};
}

/// The real values of the first output.
inline std::vector<double> run(core::Instance& execution, const std::vector<core::Argument>& inputs,
                               const core::RunControl& control = {}) {
  execution.run(0, inputs, {}, control);
  return core::read_reals(execution.output(0, 0));
}

/// For the declared input shapes.
inline PlanReport plan_of(const core::Model& model,
                          const core::CompileSettings& settings = usual_settings()) {
  std::vector<core::Shape> shapes;
  for (const core::ValueId id : model.graphs[0].inputs())
    shapes.push_back(model.graphs[0].type(id).shape);
  return core::Instance(compile(model, settings)).prepare(0, shapes).report();
}

using Reals = std::vector<double>;
using Floats = std::vector<float>;

}  // namespace neurun::test
