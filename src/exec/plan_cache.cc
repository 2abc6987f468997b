#include "exec/plan_cache.h"

#include <algorithm>

#include "exec/auto_placement.h"
#include "exec/stopwatch.h"

namespace neurun::core {

namespace {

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

/// What a run has come to at the start of a segment.
class PlanCache::Situation {
 public:
  Situation(const Model& model, std::uint32_t graph, NodeId start, const RunState& state)
      : graphs_(model.graphs), graph_(graph), start_(start), state_(state) {}

  bool fits(const Plan& plan) {
    bool is_same = true;
    auto planned = plan.extents().begin();
    for_each_shape(plan.segment(), [&](const Shape& shape) { is_same &= shape == *planned++; });
    return is_same;
  }

  std::size_t hash(const Segment& segment) {
    std::size_t hash = 0;
    for_each_shape(segment, [&](const Shape& shape) {
      for (const std::int64_t extent : shape) {
        hash = hash * 1'000'003 + static_cast<std::size_t>(extent);
      }
    });
    return hash;
  }

  Extents extents(const Segment& segment) {
    Extents extents;
    extents.reserve(segment.source_inputs.size());
    for_each_shape(segment, [&](const Shape& shape) { extents.push_back(shape); });
    return extents;
  }

  [[nodiscard]] Cutting cut(const Planning& planning) const {
    return cut_and_rewrite(graphs_, graph_, start_, state_, planning);
  }

 private:
  void for_each_shape(const Segment& segment, const auto& visit) {
    for (const ValueId id : segment.source_inputs) visit(state_.value(id).type->shape);
    if (!segment.needs_data) return;
    if (!first_outputs_) first_outputs_ = infer_with_data(graphs_[graph_], start_, state_);
    for (const TensorType& type : *first_outputs_) visit(type.shape);
  }

  std::span<const Graph> graphs_;
  std::uint32_t graph_;
  NodeId start_;
  const RunState& state_;
  std::optional<std::vector<TensorType>> first_outputs_;
};

bool PlanCache::update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
                       const RunState& state) {
  Situation situation(model_, graph, start, state);
  if (plan && situation.fits(*plan)) return false;
  plan.reset();  // It may have to make room.

  std::unique_lock lock(mutex_);
  Shelf& shelf = shelves_[{graph, start}];
  const std::size_t hash = shelf.segment ? situation.hash(*shelf.segment) : 0;
  for (Entry& entry : shelf.entries) {
    if (entry.hash != hash || !situation.fits(*entry.plan)) continue;
    entry.last_used = ++uses_;
    plan = entry.plan;
    return true;
  }
  lock.unlock();  // Other executions go on while this one plans.
  plan = make_plan(shelf, situation);
  keep(shelf, situation, plan);
  return true;
}

std::shared_ptr<const Plan> PlanCache::make_plan(Shelf& shelf, Situation& situation) {
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<const Outline>> outlines = shelf.outlines;
  lock.unlock();
  for (const auto& outline : outlines) {
    if (auto plan = specialise(outline, situation.extents(outline->segment()))) return plan;
  }

  const auto outline = std::make_shared<const Outline>(situation.cut(planning_), planning_);
  ++outlines_made_;
  lock.lock();
  if (shelf.outlines.size() == kMostOutlines) shelf.outlines.pop_back();
  shelf.outlines.push_back(outline);
  lock.unlock();
  return specialise(outline, situation.extents(outline->segment()));
}

std::shared_ptr<const Plan> PlanCache::specialise(const std::shared_ptr<const Outline>& outline,
                                                  const Extents& extents) {
  const std::optional<Outline::Fitted> fitted = outline->fit(extents);
  if (!fitted) return nullptr;
  const Graph& graph = fitted->graph();
  const PlacementRules& rules = planning_.settings.placement;
  std::shared_ptr<const Plan> plan;
  if (rules.contest) {
    const std::scoped_lock alone(measuring_);
    plan = plan_by_measuring(outline, extents, graph, *fitted->choices(),
                             Stopwatch(pool_, planning_.budget));
  } else {
    plan = std::make_shared<const Plan>(outline, extents, graph, fitted->choices());
  }
  for (Exclusions excluded; exclude_unfit_device(*plan, excluded);) {
    plan.reset();
    const bool is_main_graph = outline->segment().source_graph == 0;
    plan = std::make_shared<const Plan>(
        outline, extents, graph,
        std::make_shared<const Choices>(place(graph, rules, is_main_graph, excluded)));
  }
  return plan;
}

void PlanCache::keep(Shelf& shelf, Situation& situation, const std::shared_ptr<const Plan>& plan) {
  ++plans_made_;
  // A plan for a device takes so long to make that many are worth keeping, however large.
  constexpr std::size_t kDevicePlans = 64;
  const bool is_dear = !plan->batches().empty() || planning_.settings.placement.contest;
  const std::size_t bytes =
      std::min(plan->footprint(), is_dear ? kFirstBytes / kDevicePlans : SIZE_MAX);

  std::vector<std::shared_ptr<const Plan>> dropped;
  const std::scoped_lock lock(mutex_);
  if (!shelf.segment) shelf.segment = plan->segment();
  const std::size_t hash = situation.hash(*shelf.segment);
  if (std::erase(shelf.missed, hash) > 0) room_ = std::min(room_ + bytes, kMostBytes);
  shelf.entries.push_back({hash, ++uses_, bytes, plan});
  shelf.bytes += bytes;
  bytes_ += bytes;
  const auto excess = [](const auto& each) {
    return each.second.entries.size() > kFewestPlans ? each.second.bytes : 0;
  };
  constexpr std::size_t kMostRemembered = 512;
  while (bytes_ > room_ && shelf.entries.size() > kFewestPlans) {
    Shelf& fullest = std::ranges::max_element(shelves_, {}, excess)->second;
    const auto oldest = std::ranges::min_element(fullest.entries, {}, &Entry::last_used);
    if (fullest.missed.size() == kMostRemembered) fullest.missed.erase(fullest.missed.begin());
    fullest.missed.push_back(oldest->hash);
    dropped.push_back(take_out(fullest, oldest));
  }
}

std::shared_ptr<const Plan> PlanCache::take_out(Shelf& shelf, std::vector<Entry>::iterator entry) {
  shelf.bytes -= entry->bytes;
  bytes_ -= entry->bytes;
  std::swap(*entry, shelf.entries.back());
  std::shared_ptr<const Plan> plan = std::move(shelf.entries.back().plan);
  shelf.entries.pop_back();
  return plan;
}

bool PlanCache::release_some() {
  std::shared_ptr<const Plan> dropped;
  const std::scoped_lock lock(mutex_);
  Shelf* home = nullptr;
  std::vector<Entry>::iterator oldest;
  for (auto& [start, shelf] : shelves_) {
    for (auto entry = shelf.entries.begin(); entry != shelf.entries.end(); ++entry) {
      if (entry->plan.use_count() > 1) continue;
      if (home != nullptr && oldest->last_used < entry->last_used) continue;
      home = &shelf;
      oldest = entry;
    }
  }
  if (home != nullptr) dropped = take_out(*home, oldest);
  return home != nullptr;
}

}  // namespace neurun::core
