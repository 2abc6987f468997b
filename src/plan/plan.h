#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "device/device.h"
#include "neurun/report.h"
#include "plan/location.h"
#include "plan/outline.h"
#include "plan/tasks.h"

namespace neurun::core {

class Arrangement;

struct Step {
  std::unique_ptr<const Lowered> kernel;
  /// The first node that it runs, or that a transfer is for.
  NodeId node = 0;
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
  /// As Batch::submit() takes them.
  std::vector<Location> endpoints{};
};

/// One of a segment's outputs, for one set of shapes.
struct PlannedOutput {
  TensorType type;
  /// Set if it follows from the shapes alone, so that no step writes it.
  std::optional<SharedBytes> constant;
};

/// Kernels in running order, with their memory laid out, for one segment and one set of shapes. It
/// never changes, and holds no graph.
class Plan {
 public:
  /// `graph` is the outline's, fitted to `extents`. One that differs from that in any other way
  /// needs `is_reported_now`.
  Plan(std::shared_ptr<const Outline> outline, Extents extents, const Graph& graph,
       std::shared_ptr<const Choices> choices, bool is_reported_now = false);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { delete report_.load(); }

  [[nodiscard]] const Outline& outline() const { return *outline_; }
  [[nodiscard]] const Segment& segment() const { return outline_->segment(); }
  [[nodiscard]] const Extents& extents() const { return extents_; }
  /// As Segment::source_outputs.
  [[nodiscard]] const std::vector<PlannedOutput>& outputs() const { return outputs_; }
  [[nodiscard]] ExecutorKind executor() const { return outline_->planning().settings.executor; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  /// None if the steps are all on the host, and run one after another.
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  /// By Task::batch.
  [[nodiscard]] const std::vector<BatchPlan>& batches() const { return batches_; }
  [[nodiscard]] std::size_t arena_bytes() const { return arena_bytes_; }
  /// Of all steps on the host.
  [[nodiscard]] const std::vector<Location>& ports() const { return ports_; }

  /// About how much memory it has to itself.
  [[nodiscard]] std::size_t footprint() const;
  /// It is made when it is first asked for.
  [[nodiscard]] const PlanReport& report() const;

 private:
  void lower(const Draft& draft);
  void lay_out_memory(Arrangement& arrangement) const;
  void add_host_step(const Arrangement& arrangement, StepId id);
  void add_batch(const Arrangement& arrangement, StepRange range);
  [[nodiscard]] std::unique_ptr<const PlanReport> report_on(const Arrangement& arrangement) const;

  std::shared_ptr<const Outline> outline_;
  Extents extents_;
  std::shared_ptr<const Choices> choices_;
  std::vector<PlannedOutput> outputs_;
  /// Those that follow from the shapes, and that ports may point into.
  std::vector<SharedBytes> constants_;
  std::vector<Step> steps_;
  std::vector<Task> tasks_;
  std::vector<BatchPlan> batches_;
  std::vector<Location> ports_;
  std::size_t arena_bytes_ = 0;
  /// Owned.
  mutable std::atomic<const PlanReport*> report_ = nullptr;
};

}  // namespace neurun::core
