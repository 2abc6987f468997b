// Prints the names of the backends. Then, for each of the model files 0, 1, ... of a folder, prints
// a line with the backends that take every step of it when they are preferred.
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <stdexcept>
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

void probe(const std::filesystem::path& folder) {
  for (const std::string_view backend : host_backend_names()) fmt::print("{} ", backend);
  for (int file = 0; exists(folder / std::to_string(file)); ++file) {
    fmt::print("\n");
    const Model model = load_model(folder / std::to_string(file));
    for (const std::string_view backend : host_backend_names()) {
      if (takes_every_step(backend, model)) fmt::print("{} ", backend);
    }
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace neurun::core

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: placement_probe FOLDER");
  neurun::core::probe(arguments[1]);
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
