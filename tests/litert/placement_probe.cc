// Prints the names of the tuned backends. Then, for each of the model files 0, 1, ... of a folder,
// prints a line with those that take every step of it when they are preferred. Steps that only
// fetch or store state do not count.
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "exec/instance.h"
#include "import/load.h"
#include "ops/control/state.h"

namespace neurun::core {
namespace {

/// Takes what the GPU backend would, so that the answer is the same on a machine without one.
class GpuStandIn final : public HostBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "gpu"; }

  [[nodiscard]] std::optional<std::string> refusal(const Graph& graph, NodeId node) const override {
    return gpu::has_kernel(graph, node) ? std::nullopt : std::optional<std::string>("no kernel");
  }

  [[nodiscard]] std::unique_ptr<const Kernel> lower(const LowerRequest& request) const override {
    return static_cast<const HostBackend&>(*reference_).lower(request);
  }

 private:
  std::shared_ptr<const Backend> reference_ = make_reference_backend();
};

bool takes_every_step(const std::shared_ptr<const Backend>& backend, const Model& model) {
  std::vector<Shape> shapes;
  for (const ValueId id : model.graphs[0].inputs()) {
    const Value& input = model.graphs[0].value(id);
    shapes.push_back(input.default_shape.value_or(input.type.shape));
  }
  const CompileSettings settings{.placement = {.order = {backend, make_reference_backend()}}};
  Instance execution(std::make_shared<const CompiledModel>(model, settings));
  std::vector<StepReport> steps = execution.prepare(0, shapes).report().steps;
  std::erase_if(steps, [](const StepReport& step) {
    return step.operations.front() == ops::ReadVariable::kName ||
           step.operations.front() == ops::AssignVariable::kName;
  });
  return !steps.empty() && std::all_of(steps.begin(), steps.end(), [&](const StepReport& step) {
    return step.backend == backend->name();
  });
}

void probe(const std::filesystem::path& folder) {
  const std::vector<std::shared_ptr<const Backend>> backends = {make_cpu_backend(best_isa()),
                                                                std::make_shared<GpuStandIn>()};
  for (const auto& backend : backends) fmt::print("{} ", backend->name());
  for (int file = 0; exists(folder / std::to_string(file)); ++file) {
    fmt::print("\n");
    const Model model = load_model(folder / std::to_string(file));
    for (const auto& backend : backends) {
      if (takes_every_step(backend, model)) fmt::print("{} ", backend->name());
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
