#include "exec/linear_executor.h"

#include "base/error.h"

namespace neurun::core {

void LinearExecutor::run(const Plan& plan, std::span<std::byte* const> bases, ThreadPool& pool,
                         Resources& resources, const RunControl& control) {
  const Graph& graph = plan.segment().graph;
  for (std::size_t index = 0; index < plan.steps().size(); ++index) {
    const Step& step = plan.steps()[index];
    control.check();
    addresses_.clear();
    for (const Location& port : step.ports) {
      // No kernel writes to an input.
      addresses_.push_back(port.base == Plan::kFixed ? const_cast<std::byte*>(port.fixed)
                                                     : bases[port.base] + port.offset);
    }
    const RunContext context{addresses_, bases[Plan::kArena] + step.scratch_offset, pool,
                             resources};
    const auto began =
        control.observer != nullptr ? RunControl::Clock::now() : RunControl::Clock::time_point{};
    with_context([&] { return describe(graph, graph.node(step.node)); },
                 [&] { step.kernel->run(context); });
    if (control.observer != nullptr) {
      control.observer->step_ran(plan.report().steps[index], RunControl::Clock::now() - began);
    }
  }
}

}  // namespace neurun::core
