#include "exec/compiled_model.h"

#include "base/buffer.h"
#include "base/thread_pool.h"
#include "exec/plan_cache.h"
#include "graph/verify.h"
#include "passes/passes.h"
#include "plan/list_updates.h"

namespace neurun::core {

CompiledModel::CompiledModel(Model model, CompileSettings settings)
    : model_(std::move(model)),
      budget_(std::make_shared<MemoryBudget>(settings.memory_limit)),
      pool_(std::make_unique<ThreadPool>(settings.threads)) {
  verify_structure(model_);
  if (settings.optimize) {
    for (Graph& graph : model_.graphs) {
      simplify(graph, budget_);
      join_list_updates(graph);
    }
  }
  plans_ = std::make_unique<PlanCache>(model_, std::move(settings), *pool_, budget_);
}

CompiledModel::~CompiledModel() = default;

}  // namespace neurun::core
