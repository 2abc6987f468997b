// A profile's time, by groups of steps.
#pragma once

#include "cli/reports/profile.h"

namespace neurun::cli {

struct Total {
  std::string name;
  std::size_t steps = 0;
  double ms = 0;
  double macs = 0;

  void add(const ProfiledStep& step);
};

/// Both give the slowest first. A fused step is of all its kinds, such as "Conv2D+Binary".
std::vector<Total> totals_by_operation(const Profile& profile);
std::vector<Total> totals_by_backend(const Profile& profile);

void print_totals(const std::string& heading, const std::vector<Total>& totals, double all_ms);
Json totals_json(const std::vector<Total>& totals);

}  // namespace neurun::cli
