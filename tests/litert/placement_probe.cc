// Prints the names of the backends. Then, for each model file named, prints a line with the
// backends that take every step of it when they are preferred.
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <span>
#include <string>

#include "api/options/backends.h"
#include "api/options/compile.h"
#include "exec/execution.h"
#include "import/load.h"

namespace neurun::core {
namespace {

bool takes_every_step(std::string_view backend, const Model& model) {
  std::vector<Shape> shapes;
  for (const ValueId id : model.graphs[0].inputs()) {
    const Value& input = model.graphs[0].value(id);
    shapes.push_back(input.default_shape.value_or(input.type.shape));
  }
  Options options;
  options.set("backends", backend);
  options.set("threads", "1");
  Execution execution(std::make_shared<const CompiledModel>(model, to_settings(options)));
  const std::vector<StepReport> steps = execution.prepare(0, shapes).report.steps;
  return !steps.empty() && std::all_of(steps.begin(), steps.end(), [&](const StepReport& step) {
    return step.backend == backend;
  });
}

void probe(std::span<char*> paths) {
  for (const std::string_view backend : host_backend_names()) fmt::print("{} ", backend);
  for (const char* path : paths) {
    fmt::print("\n");
    const Model model = load_model(path);
    for (const std::string_view backend : host_backend_names()) {
      if (takes_every_step(backend, model)) fmt::print("{} ", backend);
    }
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace neurun::core

int main(int count, char** arguments) try {
  neurun::core::probe(std::span(arguments, static_cast<std::size_t>(count)).subspan(1));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
