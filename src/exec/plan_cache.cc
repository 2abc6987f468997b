#include "exec/plan_cache.h"

#include <algorithm>

#include "exec/auto_placement.h"
#include "passes/passes.h"

namespace neurun::core {
namespace {

/// What a run has come to at the start of a segment.
class Situation {
 public:
  Situation(const Graph& source, NodeId start, const RunState& state)
      : source_(source), start_(start), state_(state) {}

  bool fits(const Plan& plan) {
    const Segment& segment = plan.segment();
    for (std::size_t i = 0; i < segment.source_inputs.size(); ++i) {
      const Shape& planned = segment.graph.type(segment.graph.inputs()[i]).shape;
      if (state_.value(segment.source_inputs[i]).type->shape != planned) return false;
    }
    return !segment.first_outputs || first_outputs() == *segment.first_outputs;
  }

  std::size_t hash(std::span<const ValueId> inputs, bool needs_data) {
    std::size_t hash = 0;
    const auto add = [&](const Shape& shape) {
      for (const std::int64_t extent : shape) {
        hash = hash * 1'000'003 + static_cast<std::size_t>(extent);
      }
    };
    for (const ValueId id : inputs) add(state_.value(id).type->shape);
    if (needs_data) {
      for (const TensorType& type : first_outputs()) add(type.shape);
    }
    return hash;
  }

 private:
  const std::vector<TensorType>& first_outputs() {
    if (!first_outputs_) first_outputs_ = infer_with_data(source_, start_, state_);
    return *first_outputs_;
  }

  const Graph& source_;
  NodeId start_;
  const RunState& state_;
  std::optional<std::vector<TensorType>> first_outputs_;
};

std::size_t capacity_for(const Plan& plan, bool is_main_graph) {
  const std::size_t small_plans = PlanCache::kMostLoopSteps / (plan.steps().size() + 4);
  return std::max(PlanCache::kCapacity, is_main_graph ? 0 : small_plans);
}

/// Adds the first device that cannot run its part of the plan, if there is one.
bool exclude_unfit_device(const Plan& plan, Exclusions& excluded) {
  for (const BatchPlan& batch : plan.batches()) {
    if (auto refusal = batch.device->batch_refusal(batch.commands, batch.arena_bytes)) {
      return excluded.emplace(batch.device, std::move(*refusal)).second;
    }
  }
  return false;
}

}  // namespace

PlanCache::PlanCache(const Model& model, CompileSettings settings, ThreadPool& pool,
                     std::shared_ptr<MemoryBudget> budget)
    : model_(model),
      settings_(std::move(settings)),
      pool_(pool),
      budget_(std::move(budget)),
      weights_(budget_) {}

void PlanCache::update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
                       const RunState& state) {
  const Graph& source = model_.graphs[graph];
  Situation situation(source, start, state);
  if (plan && situation.fits(*plan)) return;

  std::unique_lock lock(mutex_);
  Shelf& shelf = shelves_[{graph, start}];
  const std::size_t hash = situation.hash(shelf.inputs, shelf.needs_data);
  for (Entry& entry : shelf.entries) {
    if (entry.hash != hash || !situation.fits(*entry.plan)) continue;
    entry.last_used = ++uses_;
    plan = entry.plan;
    return;
  }
  lock.unlock();  // Other executions go on while this one plans.
  Segment segment = cut_segment(source, start, state, settings_.optimize ? budget_ : nullptr);
  segment.source_graph = graph;
  plan = make_plan(std::move(segment), graph == 0);
  lock.lock();
  ++plans_made_;
  if (shelf.entries.empty()) {
    shelf.inputs = plan->segment().source_inputs;
    shelf.needs_data = plan->segment().first_outputs.has_value();
  }
  Entry entry{situation.hash(shelf.inputs, shelf.needs_data), ++uses_, plan};
  if (shelf.entries.size() < capacity_for(*plan, graph == 0)) {
    shelf.entries.push_back(std::move(entry));
  } else {
    *std::ranges::min_element(shelf.entries, {}, &Entry::last_used) = std::move(entry);
  }
}

std::shared_ptr<const Plan> PlanCache::make_plan(Segment segment, bool is_main_graph) {
  if (settings_.optimize) {
    simplify_concrete(segment.graph, [&](const SharedBytes& source, std::string recipe,
                                         std::size_t size, FunctionRef<void(std::byte*)> fill) {
      return share(weights_.get(source, std::move(recipe), size, fill));
    });
  }
  std::vector<Choice> choices = place(segment.graph, settings_.placement, is_main_graph);
  const PlanSettings settings{settings_.threads, settings_.optimize, settings_.executor};
  std::shared_ptr<const Plan> plan;
  if (settings_.placement.contest) {
    const std::scoped_lock alone(measuring_);
    plan = plan_by_measuring(std::move(segment), std::move(choices), settings_.placement, settings,
                             weights_, Stopwatch(pool_, budget_));
  } else {
    plan = std::make_shared<const Plan>(std::move(segment), std::move(choices), settings, weights_);
  }
  for (Exclusions excluded; exclude_unfit_device(*plan, excluded);) {
    segment = plan->segment();
    plan.reset();
    choices = place(segment.graph, settings_.placement, is_main_graph, excluded);
    plan = std::make_shared<const Plan>(std::move(segment), std::move(choices), settings, weights_);
  }
  return plan;
}

std::size_t PlanCache::plans_made() const {
  const std::scoped_lock lock(mutex_);
  return plans_made_;
}

}  // namespace neurun::core
