#pragma once

#include "neurun/report.h"
#include "plan/draft.h"

namespace neurun::core {

/// Adds the next step of the draft to the report.
void report_step(const Draft& draft, const Lowered& kernel, PlanReport& report);

}  // namespace neurun::core
