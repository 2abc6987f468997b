#include "plan/outline.h"

#include <algorithm>
#include <functional>

namespace neurun::core {
namespace {

Residence residence_in(const Graph& graph, const Segment& segment, const PlanSettings& settings) {
  if (settings.residences.empty() || !segment.is_last) return {};
  Residence residence = settings.residences[segment.source_graph];
  const auto renumber = [](ValueId& id, std::span<const ValueId> from,
                           std::span<const ValueId> to) {
    const auto found = std::ranges::find(from, id);
    if (found != from.end()) id = to[found - from.begin()];
    return found != from.end();
  };
  for (Resident& resident : residence.residents) {
    if (!renumber(resident.past, segment.source_inputs, graph.inputs()) ||
        !renumber(resident.present, segment.source_outputs, graph.outputs()) ||
        graph.producer(resident.present) == kNoNode) {
      return {};
    }
  }
  return residence;
}

}  // namespace

Cutting cut_and_rewrite(std::span<const Graph> graphs, std::uint32_t graph, NodeId start,
                        const RunState& state, const Planning& planning) {
  const PlanSettings& settings = planning.settings;
  Cutting cutting =
      cut_segment(graphs, graph, start, state, settings.optimize ? planning.budget : nullptr);
  if (!settings.optimize) return cutting;
  const auto is_refused = [&](const Graph& rewritten, NodeId id) {
    return is_refused_at_first(rewritten, id, settings.placement, graph == 0);
  };
  const auto is_pinned = [&](const Node& node) {
    return settings.placement.asked_for(node, graph == 0) != nullptr;
  };
  rewrite(cutting.graph, cutting.notes, {is_refused, is_pinned});
  return cutting;
}

Outline::Outline(Cutting cutting, const Planning& planning)
    : planning_(planning),
      program_(cutting),
      segment_(std::move(cutting.segment)),
      extents_(std::move(cutting.extents)),
      sample_(std::move(cutting.graph)),
      choices_(std::make_shared<const Choices>(
          place(sample_, planning.settings.placement, segment_.source_graph == 0))),
      residence_(residence_in(sample_, segment_, planning.settings)),
      preparations_(planning.weights, sample_.value_count()) {}

std::shared_ptr<const std::vector<std::uint16_t>> Outline::open_axes(const Graph& graph) const {
  std::vector<std::uint16_t> changed(graph.value_count());
  for (ValueId id = 0; id < std::min(graph.value_count(), sample_.value_count()); ++id) {
    const Shape& shape = graph.type(id).shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != sample_.type(id).shape[axis]) changed[id] |= 1U << axis;
    }
  }
  if (std::ranges::all_of(changed, std::logical_not())) return nullptr;
  const std::scoped_lock lock(opening_);
  for (const auto& known : openings_) {
    const auto has = [](unsigned open, unsigned wanted) { return (wanted & ~open) == 0; };
    if (std::ranges::equal(*known, changed, has)) return known;
  }
  if (!openings_.empty()) {
    std::ranges::transform(changed, *openings_.back(), changed.begin(), std::bit_or());
  }
  return openings_.emplace_back(std::make_shared<std::vector<std::uint16_t>>(std::move(changed)));
}

std::optional<Outline::Fitted> Outline::fit(const Extents& extents) const {
  if (extents == extents_) return Fitted(*this, nullptr);
  std::unique_ptr<Workspace> workspace(spare_.exchange(nullptr));
  if (!workspace) workspace = std::make_unique<Workspace>(Workspace{sample_});
  workspace->graph.prefetch();
  const bool fits = program_.fit(*workspace, sample_, extents, planning_.budget);
  Fitted fitted(*this, std::move(workspace));
  return fits ? std::optional(std::move(fitted)) : std::nullopt;
}

Outline::Fitted::~Fitted() {
  if (workspace_) delete outline_->spare_.exchange(workspace_.release());
}

std::shared_ptr<const Choices> Outline::Fitted::choices() const {
  const PlacementRules& rules = outline_->planning_.settings.placement;
  const bool is_main_graph = outline_->segment_.source_graph == 0;
  if (!workspace_ || still_hold(*outline_->choices_, graph(), rules, is_main_graph)) {
    return outline_->choices_;
  }
  return std::make_shared<const Choices>(place(graph(), rules, is_main_graph));
}

}  // namespace neurun::core
