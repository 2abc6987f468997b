#pragma once

#include <cstddef>
#include <memory>

#include "graph/model.h"
#include "plan/executor_kind.h"
#include "plan/placement.h"

namespace neurun::core {

class MemoryBudget;
class PlanCache;
class ThreadPool;

struct CompileSettings {
  PlacementRules placement;
  int threads = 1;
  /// For packed weights, folded constants, arenas and results together. Zero is physical memory.
  std::size_t memory_limit = 0;
  /// Off, no pass rewrites a graph and every node runs as the front end gave it.
  bool optimize = true;
  ExecutorKind executor = ExecutorKind::kLinear;
};

/// A verified, simplified model with its packed weights and a bounded cache of plans. Any number of
/// threads may use it, each through an Instance of its own.
class CompiledModel {
 public:
  CompiledModel(Model model, CompileSettings settings);
  CompiledModel(const CompiledModel&) = delete;
  CompiledModel& operator=(const CompiledModel&) = delete;
  ~CompiledModel();

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const std::shared_ptr<MemoryBudget>& budget() const { return budget_; }
  [[nodiscard]] ThreadPool& pool() const { return *pool_; }
  [[nodiscard]] PlanCache& plans() const { return *plans_; }

 private:
  Model model_;
  std::shared_ptr<MemoryBudget> budget_;
  std::unique_ptr<ThreadPool> pool_;
  std::unique_ptr<PlanCache> plans_;
};

}  // namespace neurun::core
