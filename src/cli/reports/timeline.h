// A profile, for other programs to show.
#pragma once

#include <string>

#include "cli/reports/profile.h"

namespace neurun::cli {

/// In the Trace Event format, which Perfetto opens.
std::string to_trace(const Profile& profile, std::string_view title);

/// One page that needs no other file. `summary` is what `bench --profile --json` prints.
std::string to_page(Json summary, const Profile& profile, const PlanReport& plan);

}  // namespace neurun::cli
