#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "device/device.h"
#include "neurun/report.h"
#include "plan/executor_kind.h"
#include "plan/placement.h"
#include "plan/segment.h"
#include "plan/tasks.h"

namespace neurun::core {

class MemoryMap;
class WeightStore;

struct PlanSettings {
  int threads = 1;
  /// Off, no values share memory.
  bool optimize = true;
  ExecutorKind executor = ExecutorKind::kLinear;
};

/// An address on the host that is not known yet: an offset from one of the bases that a run
/// supplies.
struct Location {
  /// Plan::kArena, then the segment's inputs and outputs in order; or Plan::kFixed.
  std::uint32_t base;
  std::size_t offset = 0;
  /// With kFixed: a constant's address, or null for an omitted input.
  const std::byte* fixed = nullptr;
};

struct Step {
  std::unique_ptr<const Lowered> kernel;
  /// The nodes that it runs. None for a transfer.
  std::vector<NodeId> nodes{};
  /// Of a step on the host: its part of Plan::ports().
  std::uint32_t first_port = 0;
  std::uint32_t port_count = 0;
  std::size_t scratch_offset = 0;
};

/// What a device is given for one task.
struct BatchPlan {
  const DeviceBackend* device;
  /// Of the whole plan's arena on that device.
  std::size_t arena_bytes;
  std::vector<Command> commands{};
  /// For each upload and download.
  std::vector<Location> endpoints{};
};

/// Kernels in running order, with their memory laid out, for one segment. It never changes.
class Plan {
 public:
  static constexpr std::uint32_t kArena = 0;
  static constexpr std::uint32_t kFixed = UINT32_MAX;

  /// `choices` are by node. Their backends outlive the plan.
  Plan(Segment segment, std::vector<Choice> choices, const PlanSettings& settings,
       WeightStore& weights);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] ExecutorKind executor() const { return executor_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  /// By Task::batch.
  [[nodiscard]] const std::vector<BatchPlan>& batches() const { return batches_; }
  [[nodiscard]] std::size_t arena_bytes() const { return report_->arena_bytes; }
  /// Of all steps on the host.
  [[nodiscard]] const std::vector<Location>& ports() const { return ports_; }
  [[nodiscard]] const PlanReport& report() const { return *report_; }
  [[nodiscard]] std::shared_ptr<const PlanReport> shared_report() const { return report_; }

 private:
  void lower(const Draft& draft, int threads, WeightStore& weights);
  void add_batch(const Draft& draft, StepRange range, const Ancestry& ancestry,
                 const MemoryMap& memory);

  Segment segment_;
  ExecutorKind executor_;
  std::vector<Step> steps_;
  std::vector<Task> tasks_;
  std::vector<BatchPlan> batches_;
  std::vector<Location> ports_;
  std::shared_ptr<PlanReport> report_ = std::make_shared<PlanReport>();
};

}  // namespace neurun::core
