#pragma once

#include <memory>
#include <vector>

#include "exec/stopwatch.h"

namespace neurun::core {

/// Plans a segment on whichever of the host and the contest's devices, or whatever share of
/// them, runs it fastest. It measures that, unless the disk cache knows. `on_host` is what place()
/// chose. A device that fails is left out, and the plan's reasons say so.
std::shared_ptr<const Plan> plan_by_measuring(const std::shared_ptr<const Outline>& outline,
                                              const Extents& extents, const Graph& graph,
                                              Choices on_host, const Stopwatch& stopwatch);

}  // namespace neurun::core
