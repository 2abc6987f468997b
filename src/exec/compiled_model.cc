#include "exec/compiled_model.h"

#include "base/thread_pool.h"
#include "device/device.h"
#include "exec/plan_cache.h"
#include "graph/verify.h"
#include "passes/passes.h"
#include "weights/weight_cache.h"
#include "weights/weight_store.h"

namespace neurun::core {

CompiledModel::CompiledModel(Model model, CompileSettings settings)
    : model_(std::move(model)),
      settings_{std::move(settings.placement), settings.threads, settings.optimize,
                settings.executor},
      budget_(std::make_shared<MemoryBudget>(settings.memory_limit)),
      pool_(std::make_unique<ThreadPool>(settings.threads)) {
  std::vector<SharedBytes> files;
  files.reserve(model_.files.size());
  for (const SourceFile& file : model_.files) files.push_back(file.bytes);
  weights_ = std::make_unique<WeightStore>(
      budget_, WeightCache::open(settings.cache, std::move(files), settings.machine));

  verify_structure(model_);
  if (settings_.optimize) {
    inline_calls(model_);
    for (Graph& graph : model_.graphs) simplify(graph, budget_);
    hoist_from_loops(model_);
  }
  const auto* device = dynamic_cast<const DeviceBackend*>(settings_.placement.order.front().get());
  for (std::size_t index = 0; device != nullptr && index < model_.graphs.size(); ++index) {
    Residence& residence = settings_.residences.emplace_back();
    if (index >= settings.residents.size() || settings.residents[index].empty()) continue;
    const Graph& graph = model_.graphs[index];
    residence.device = device;
    for (const auto& [past, present, is_in_place] : settings.residents[index]) {
      residence.residents.push_back({graph.inputs()[past], graph.outputs()[present], is_in_place});
    }
  }
  plans_ = std::make_shared<PlanCache>(model_, planning(), *pool_);
  budget_->add(plans_);
}

// The weights go with the plans, so they are saved first.
CompiledModel::~CompiledModel() { weights_->save_now(); }

}  // namespace neurun::core
