#pragma once

#include <vector>

#include "cli/reports/profile.h"

namespace neurun::cli {

/// How fast a backend multiplies large matrices, which is as near as it gets to the hardware's
/// limit.
struct Peak {
  std::string backend;
  DType dtype;
  double gmacs_per_second;
};

/// Measures those that the profile's steps need, and gives each step its own.
std::vector<Peak> measure_peaks(Profile& profile, const Session& session);

}  // namespace neurun::cli
