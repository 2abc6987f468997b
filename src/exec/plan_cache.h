#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "base/memory_budget.h"
#include "base/mutex.h"
#include "graph/model.h"
#include "plan/plan.h"

namespace neurun::core {

class ThreadPool;

/// The outlines and plans of one model, by where they start and the shapes that they are for. Plans
/// that no run is using are dropped when there are too many, and when the budget needs room.
/// Thread-safe.
class PlanCache final : public Reclaimable {
 public:
  /// For the footprints of all plans together. The room grows from the first to the second only as
  /// dropped plans are wanted again. Each start keeps a few plans whatever their size.
  static constexpr std::size_t kFirstBytes = std::size_t{2} << 20U;
  static constexpr std::size_t kMostBytes = std::size_t{32} << 20U;
  static constexpr std::size_t kFewestPlans = 4;
  /// For each start.
  static constexpr std::size_t kMostOutlines = 16;

  PlanCache(const Model& model, const Planning& planning, ThreadPool& pool)
      : model_(model), planning_(planning), pool_(pool) {}

  /// Makes `plan` the one that starts at this node in this state. False if it already was.
  bool update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
              const RunState& state);

  bool release_some() override;

  [[nodiscard]] std::size_t plans_made() const { return plans_made_; }
  [[nodiscard]] std::size_t outlines_made() const { return outlines_made_; }

 private:
  class Situation;

  struct Entry {
    /// Equal for the same shapes, so that a search opens no other plan.
    std::size_t hash;
    std::uint64_t last_used;
    std::size_t bytes;
    std::shared_ptr<const Plan> plan;
  };

  /// What starts at one node.
  struct Shelf {
    /// The first that was cut, whose extents the hashes are of.
    std::optional<Segment> segment;
    /// Oldest first, and tried in that order, so that the same shapes always get the same one.
    std::vector<std::shared_ptr<const Outline>> outlines;
    std::vector<Entry> entries;
    std::size_t bytes = 0;
    /// The hashes of the last plans that were dropped to keep within the room.
    std::vector<std::size_t> missed;
  };

  std::shared_ptr<const Plan> make_plan(Shelf& shelf, Situation& situation);
  std::shared_ptr<const Plan> specialise(const std::shared_ptr<const Outline>& outline,
                                         const Extents& extents);
  void keep(Shelf& shelf, Situation& situation, const std::shared_ptr<const Plan>& plan);
  /// The caller has the lock, and destroys the result without it.
  std::shared_ptr<const Plan> take_out(Shelf& shelf, std::vector<Entry>::iterator entry);

  const Model& model_;
  Planning planning_;
  ThreadPool& pool_;
  /// Two measurements at once would spoil each other.
  LongMutex measuring_;
  std::atomic<std::size_t> plans_made_ = 0;
  std::atomic<std::size_t> outlines_made_ = 0;

  Mutex mutex_;
  std::map<std::pair<std::uint32_t, NodeId>, Shelf> shelves_;
  std::size_t bytes_ = 0;
  std::size_t room_ = kFirstBytes;
  std::uint64_t uses_ = 0;
};

}  // namespace neurun::core
