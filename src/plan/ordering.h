// Which steps wait for which, and which go to a device together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plan/draft.h"

namespace neurun::core {

/// The steps [first, end): one step on the host, or a batch for a device.
struct StepRange {
  StepId first;
  StepId end;
};

/// Whether a device's queue alone keeps two steps in order, so that the host need not wait.
bool follows_in_queue(const DraftStep& earlier, const DraftStep& later);

/// Drops the idle steps, and finds what each of the others waits for.
void link_steps(Draft& draft);

/// Reorders linked steps into as few batches as keep the host and the devices from waiting for each
/// other without need. A batch stands as early as its inputs allow.
std::vector<StepRange> batch_steps(Draft& draft);

/// Makes each step wait for the one before it.
void chain_steps(Draft& draft);

/// Which steps are sure to have ended before another starts.
class Ancestry {
 public:
  /// The table is quadratic, so longer plans have to be chained.
  static constexpr std::size_t kMostSteps = 4096;

  /// For steps that run one after another.
  Ancestry() = default;
  /// For steps that wait only for their DraftStep::after.
  explicit Ancestry(std::span<const DraftStep> steps);

  /// Makes each step wait for the earlier ones that are wanted for it, where it does not already.
  void add_waits(std::span<DraftStep> steps, std::vector<std::vector<StepId>> wanted);

  [[nodiscard]] bool is_chain() const { return words_ == 0; }
  [[nodiscard]] bool precedes(StepId a, StepId b) const {
    return a < b && (is_chain() || (ancestors_[b * words_ + a / kBits] >> (a % kBits) & 1U) != 0);
  }

 private:
  static constexpr std::size_t kBits = 64;

  void inherit(StepId id, StepId earlier);

  std::size_t words_ = 0;
  /// A row of bits for each step.
  std::vector<std::uint64_t> ancestors_;
};

}  // namespace neurun::core
