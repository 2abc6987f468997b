#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/aliases.h"
#include "plan/memory_map.h"
#include "plan/ordering.h"
#include "plan/outline.h"

namespace neurun::core {

/// A plan without its kernels: the steps, their order and their memory. The same graph and choices
/// always give the same, so a plan keeps none of it and makes it again for a report.
class Arrangement {
 public:
  /// All three outlive it. Steps that run in order learn what they wait for only if
  /// `is_for_report`.
  Arrangement(const Outline& outline, const Graph& graph, const Choices& choices,
              bool is_for_report);
  Arrangement(const Arrangement&) = delete;
  Arrangement& operator=(const Arrangement&) = delete;
  ~Arrangement() = default;

  /// Once the kernels are known: by step.
  void lay_out_memory(std::span<const std::size_t> scratch_bytes);

  [[nodiscard]] const Draft& draft() const { return draft_; }
  /// Whether the steps are all on the host, and run one after another.
  [[nodiscard]] bool is_plain() const { return is_plain_; }
  /// Empty if it is plain.
  [[nodiscard]] std::span<const StepRange> ranges() const { return ranges_; }
  [[nodiscard]] const Ancestry& ancestry() const { return ancestry_; }
  [[nodiscard]] const MemoryMap& memory() const { return *memory_; }

 private:
  const PlanSettings& settings_;
  std::vector<PlacedGroup> groups_;
  Draft draft_;
  bool is_plain_;
  std::vector<Home> homes_;
  std::vector<StepRange> ranges_;
  Ancestry ancestry_;
  std::optional<MemoryMap> memory_;
};

}  // namespace neurun::core
