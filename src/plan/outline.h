#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "device/preparations.h"
#include "plan/executor_kind.h"
#include "plan/placement.h"
#include "plan/residence.h"
#include "plan/shape_program.h"

namespace neurun::core {

struct PlanSettings {
  PlacementRules placement;
  int threads = 1;
  /// Off, no pass rewrites a graph, every node runs as the front end gave it, and no values share
  /// memory.
  bool optimize = true;
  ExecutorKind executor = ExecutorKind::kLinear;
  /// By graph, or empty. Each holds only in a plan for the whole of its graph.
  std::vector<Residence> residences{};
};

/// What all the planning for one model works with. It outlives the outlines and the plans.
struct Planning {
  const PlanSettings& settings;
  WeightStore& weights;
  const std::shared_ptr<MemoryBudget>& budget;
};

/// Cuts a segment from a graph and rewrites it, for the backends that its nodes are meant for.
Cutting cut_and_rewrite(std::span<const Graph> graphs, std::uint32_t graph, NodeId start,
                        const RunState& state, const Planning& planning);

/// The part of planning a segment that does not depend on its open extents: the rewritten graph,
/// where its nodes run, and what the backends have prepared for them. It serves all shapes that are
/// like the ones that it was made with, as rewrite() says. Thread-safe.
class Outline {
 public:
  /// The graph with one set of shapes. It must not outlive the outline.
  class Fitted {
   public:
    Fitted(const Outline& outline, std::unique_ptr<Workspace> workspace)
        : outline_(&outline), workspace_(std::move(workspace)) {}
    Fitted(Fitted&&) noexcept = default;
    Fitted& operator=(Fitted&&) = delete;
    ~Fitted();

    [[nodiscard]] const Graph& graph() const {
      return workspace_ ? workspace_->graph : outline_->sample_;
    }
    /// By node. They are the outline's own, unless a backend has a limit between the two shapes.
    [[nodiscard]] std::shared_ptr<const Choices> choices() const;

   private:
    const Outline* outline_;
    std::unique_ptr<Workspace> workspace_;
  };

  Outline(Cutting cutting, const Planning& planning);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;
  ~Outline() { delete spare_.load(); }

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const Planning& planning() const { return planning_; }
  [[nodiscard]] Preparations& preparations() const { return preparations_; }
  /// Of one of the segment's inputs.
  [[nodiscard]] DType input_dtype(std::size_t index) const {
    return sample_.type(sample_.inputs()[index]).dtype;
  }
  /// How a message names one of the graph's nodes.
  [[nodiscard]] std::string describe(NodeId id) const {
    return core::describe(sample_, sample_.node(id));
  }

  /// With the ids of its own graph. It has no device if nothing is resident.
  [[nodiscard]] const Residence& residence() const { return residence_; }

  /// As OpenAxes, for a graph that was fitted. It has at least the axes in which that differs from
  /// the first shapes, and is always the same for the same shapes.
  [[nodiscard]] std::shared_ptr<const std::vector<std::uint16_t>> open_axes(
      const Graph& graph) const;

  /// Nothing if these extents need another outline, or do not fit the model.
  [[nodiscard]] std::optional<Fitted> fit(const Extents& extents) const;

 private:
  Planning planning_;
  ShapeProgram program_;
  Segment segment_;
  Extents extents_;
  /// With the shapes of `extents_`.
  Graph sample_;
  std::shared_ptr<const Choices> choices_;
  Residence residence_;
  mutable Preparations preparations_;
  mutable Mutex opening_;
  /// Each has all the axes of the one before.
  mutable std::vector<std::shared_ptr<const std::vector<std::uint16_t>>> openings_;
  /// Owned, and passed from one fitting to the next.
  mutable std::atomic<Workspace*> spare_ = nullptr;
};

}  // namespace neurun::core
