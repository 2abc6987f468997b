#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "plan/schedule.h"

namespace neurun::core {

/// What was measured of one segment, in seconds. Costs::kNever stands for what was not tried.
struct Profile {
  /// Part of the key in the disk cache. It changes with the format, and with how times are taken.
  static constexpr int kVersion = 1;

  /// The host's, then each device's.
  std::vector<Costs> costs;
  /// Whole runs: with all that it can run on each of those, then shared as schedule() says.
  std::vector<double> runs;

  /// With nothing tried.
  Profile(std::size_t processors, std::size_t nodes)
      : costs(processors, {std::vector(nodes, Costs::kNever)}),
        runs(processors + 1, Costs::kNever) {}

  [[nodiscard]] std::size_t shared_run() const { return costs.size(); }
  /// The index of the run to use. A near tie goes to the simpler placement.
  [[nodiscard]] std::size_t best_run() const;

  [[nodiscard]] std::string to_bytes() const;
  /// False, with nothing changed, unless the bytes are those of a profile of this size.
  bool read(std::string_view bytes);
};

}  // namespace neurun::core
