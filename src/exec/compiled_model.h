#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

#include "graph/model.h"
#include "plan/outline.h"
#include "weights/disk_cache.h"

namespace neurun::core {

class PlanCache;
class ThreadPool;

struct CompileSettings {
  PlacementRules placement;
  int threads = 1;
  /// For packed weights, folded constants, arenas and results together. Zero is as MemoryBudget
  /// takes it.
  std::size_t memory_limit = 0;
  /// As PlanSettings has it.
  bool optimize = true;
  ExecutorKind executor = ExecutorKind::kLinear;
  /// For packed weights, and the settings that choose among their forms.
  DiskCache cache{};
  std::string machine{};
  /// By graph, or empty: what stays on the first backend, if that is a device. Here the ids are
  /// positions among the graph's inputs and outputs.
  std::vector<std::vector<Resident>> residents{};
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
  [[nodiscard]] const auto& draws() const { return draws_; }
  [[nodiscard]] ThreadPool& pool() const { return *pool_; }
  [[nodiscard]] WeightStore& weights() const { return *weights_; }
  [[nodiscard]] Planning planning() const { return {settings_, *weights_, budget_}; }
  [[nodiscard]] PlanCache& plans() const { return *plans_; }

 private:
  Model model_;
  PlanSettings settings_;
  std::shared_ptr<MemoryBudget> budget_;
  std::unique_ptr<ThreadPool> pool_;
  std::unique_ptr<WeightStore> weights_;
  std::shared_ptr<PlanCache> plans_;
  std::shared_ptr<std::atomic<std::uint64_t>> draws_ =
      std::make_shared<std::atomic<std::uint64_t>>();
};

}  // namespace neurun::core
