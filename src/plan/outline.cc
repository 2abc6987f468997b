#include "plan/outline.h"

namespace neurun::core {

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
      preparations_(planning.weights, sample_.value_count()) {}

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
