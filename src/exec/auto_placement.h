#pragma once

#include <memory>
#include <vector>

#include "exec/stopwatch.h"

namespace neurun::core {

/// Plans a segment on whichever of the host and `rules.contest`'s devices, or whatever share of
/// them, runs it fastest. It measures that, unless the disk cache knows. `on_host` is what place()
/// chose. A device that fails is left out, and the plan's reasons say so.
std::shared_ptr<const Plan> plan_by_measuring(Segment segment, std::vector<Choice> on_host,
                                              const PlacementRules& rules,
                                              const PlanSettings& settings, WeightStore& weights,
                                              const Stopwatch& stopwatch);

}  // namespace neurun::core
