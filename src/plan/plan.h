#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "neurun/report.h"
#include "plan/placement.h"
#include "plan/segment.h"

namespace neurun::core {

class WeightStore;

struct PlanSettings {
  PlacementRules placement;
  int threads = 1;
  /// Off, no pass rewrites a graph and no values share memory.
  bool optimize = true;
};

/// An address that is not known yet: an offset from one of the bases that a run supplies.
struct Location {
  /// Plan::kArena, then the segment's inputs and outputs in order; or Plan::kFixed.
  std::uint32_t base;
  std::size_t offset = 0;
  /// With kFixed: a constant's address, or null for an omitted input.
  const std::byte* fixed = nullptr;
};

struct Step {
  std::unique_ptr<const Kernel> kernel;
  std::vector<Location> ports;
  std::size_t scratch_offset = 0;
  /// The node that errors name.
  NodeId node;
};

/// Kernels in running order, with their memory laid out, for one segment. It never changes.
class Plan {
 public:
  static constexpr std::uint32_t kArena = 0;
  static constexpr std::uint32_t kFixed = UINT32_MAX;

  Plan(Segment segment, const PlanSettings& settings, bool is_main_graph, WeightStore& weights);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] std::size_t arena_bytes() const { return report_.arena_bytes; }
  [[nodiscard]] const PlanReport& report() const { return report_; }

 private:
  Segment segment_;
  std::vector<Step> steps_;
  PlanReport report_;
};

}  // namespace neurun::core
