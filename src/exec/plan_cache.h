#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backend/weight_store.h"
#include "exec/compiled_model.h"
#include "plan/plan.h"

namespace neurun::core {

/// The plans of one model, by where they start and the shapes that they are for. Thread-safe.
class PlanCache {
 public:
  /// For each start. Past it the plan that was used longest ago is dropped.
  static constexpr std::size_t kCapacity = 64;

  PlanCache(const Model& model, CompileSettings settings, std::shared_ptr<MemoryBudget> budget);

  /// Makes `plan` the one that starts at this node in this state. It stays if it already is.
  void update(std::shared_ptr<const Plan>& plan, std::uint32_t graph, NodeId start,
              const RunState& state);

  [[nodiscard]] std::size_t plans_made() const;
  [[nodiscard]] const WeightStore& weights() const { return weights_; }

 private:
  std::shared_ptr<const Plan> make_plan(Segment segment, bool is_main_graph);

  const Model& model_;
  CompileSettings settings_;
  std::shared_ptr<MemoryBudget> budget_;
  WeightStore weights_;
  mutable std::mutex mutex_;
  /// The most recently used come first.
  std::map<std::pair<std::uint32_t, NodeId>, std::vector<std::shared_ptr<const Plan>>> plans_;
  std::size_t plans_made_ = 0;
};

}  // namespace neurun::core
