#include "exec/plan_cache.h"

#include <algorithm>

#include "passes/passes.h"

namespace neurun::core {

PlanCache::PlanCache(const Model& model, CompileSettings settings,
                     std::shared_ptr<MemoryBudget> budget)
    : model_(model),
      settings_(std::move(settings)),
      budget_(std::move(budget)),
      weights_(budget_) {}

void PlanCache::update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
                       const RunState& state) {
  const Graph& source = model_.graphs[graph];
  std::optional<std::vector<TensorType>> first_outputs;
  const auto fits = [&](const std::shared_ptr<const Plan>& candidate) {
    const Segment& segment = candidate->segment();
    for (std::size_t i = 0; i < segment.source_inputs.size(); ++i) {
      const Shape& planned = segment.graph.type(segment.graph.inputs()[i]).shape;
      if (state.value(segment.source_inputs[i]).type->shape != planned) return false;
    }
    if (!segment.first_outputs) return true;
    if (!first_outputs) first_outputs = infer_with_data(source, start, state);
    return first_outputs == segment.first_outputs;
  };
  if (plan && fits(plan)) return;

  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<const Plan>>& known = plans_[{graph, start}];
  if (const auto found = std::find_if(known.begin(), known.end(), fits); found != known.end()) {
    std::rotate(known.begin(), found, found + 1);
    plan = known.front();
    return;
  }
  lock.unlock();  // Other executions go on while this one plans.
  Segment segment = cut_segment(source, start, state, settings_.optimize ? budget_ : nullptr);
  segment.source_graph = graph;
  plan = make_plan(std::move(segment), graph == 0);
  lock.lock();
  ++plans_made_;
  known.insert(known.begin(), plan);
  if (known.size() > kCapacity) known.pop_back();
}

std::shared_ptr<const Plan> PlanCache::make_plan(Segment segment, bool is_main_graph) {
  if (settings_.optimize) {
    simplify_concrete(segment.graph,
                      [&](auto&&... request) { return share(weights_.get(request...)); });
  }
  std::vector<Choice> choices = place(segment.graph, settings_.placement, is_main_graph);
  const PlanSettings settings{settings_.threads, settings_.optimize, settings_.executor};
  return std::make_shared<const Plan>(std::move(segment), std::move(choices), settings, weights_);
}

std::size_t PlanCache::plans_made() const {
  const std::lock_guard lock(mutex_);
  return plans_made_;
}

}  // namespace neurun::core
