#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "exec/compiled_model.h"
#include "plan/plan.h"
#include "weights/weight_store.h"

namespace neurun::core {

/// The plans of one model, by where they start and the shapes that they are for. Thread-safe.
class PlanCache {
 public:
  /// For each start. Past it the plan that was used longest ago is dropped.
  static constexpr std::size_t kCapacity = 64;
  /// In a loop, shapes can come round after many more plans than that. So small plans outside the
  /// main graph are kept until they have this many steps together, counting each as a few more.
  static constexpr std::size_t kMostLoopSteps = 4096;

  PlanCache(const Model& model, CompileSettings settings, ThreadPool& pool,
            std::shared_ptr<MemoryBudget> budget);

  /// Makes `plan` the one that starts at this node in this state. It stays if it already is.
  void update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
              const RunState& state);

  [[nodiscard]] std::size_t plans_made() const;
  [[nodiscard]] const WeightStore& weights() const { return weights_; }

 private:
  struct Entry {
    /// Equal for the same shapes, so that a search opens no other plan.
    std::size_t hash;
    std::uint64_t last_used;
    std::shared_ptr<const Plan> plan;
  };
  /// The plans that start at one node.
  struct Shelf {
    /// What the hashes are of: the first plan's inputs, and whether it needed data.
    std::vector<ValueId> inputs;
    bool needs_data = false;
    std::vector<Entry> entries;
  };

  std::shared_ptr<const Plan> make_plan(Segment segment, bool is_main_graph);

  const Model& model_;
  CompileSettings settings_;
  ThreadPool& pool_;
  std::shared_ptr<MemoryBudget> budget_;
  WeightStore weights_;
  /// Two measurements at once would spoil each other.
  std::mutex measuring_;
  mutable std::mutex mutex_;
  std::map<std::pair<std::uint32_t, NodeId>, Shelf> shelves_;
  std::uint64_t uses_ = 0;
  std::size_t plans_made_ = 0;
};

}  // namespace neurun::core
