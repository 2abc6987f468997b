#include "plan/plan.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "plan/aliases.h"
#include "plan/memory_map.h"
#include "plan/step_report.h"
#include "weights/weight_store.h"

namespace neurun::core {
namespace {

std::unique_ptr<const Lowered> lower_step(const Draft& draft, const DraftStep& step, int threads,
                                          WeightStore& weights) {
  if (step.transfer) {
    return step.device->lower_transfer(
        {*step.transfer, draft.type(step.replicas[0]), step.ports[0].layout, step.ports[1].layout});
  }
  const LowerRequest request{draft.graph, step.placed->group, step.ports, weights, threads};
  if (step.device != nullptr) return step.device->lower(request);
  return static_cast<const HostBackend*>(step.placed->choice.backend)->lower(request);
}

/// What a step waits for within its batch, counted from the batch's start, without what the rest
/// imply.
std::vector<std::uint32_t> edges_in_batch(const DraftStep& step, StepId first,
                                          const Ancestry& ancestry) {
  std::vector<std::uint32_t> edges;
  for (auto earlier = step.after.rbegin(); earlier != step.after.rend() && *earlier >= first;
       ++earlier) {
    const auto implies_it = [&](std::uint32_t edge) {
      return ancestry.precedes(*earlier, first + edge);
    };
    if (std::ranges::none_of(edges, implies_it)) edges.push_back(*earlier - first);
  }
  std::ranges::reverse(edges);
  return edges;
}

/// Steps that run in any order may take twice the memory that they would one after another.
std::size_t host_limit(const Draft& draft, std::vector<Home> homes, bool optimize,
                       std::span<const std::size_t> scratch_bytes) {
  constexpr std::size_t kNotWorthAWait = std::size_t{256} << 10U;
  const Ancestry in_order;
  if (optimize) overwrite_dying_inputs(draft, in_order, homes);
  const MemoryMap memory(draft, homes, in_order, scratch_bytes);
  return std::max(2 * memory.arena_bytes(nullptr), kNotWorthAWait);
}

}  // namespace

Plan::Plan(Segment segment, std::vector<Choice> choices, const PlanSettings& settings,
           WeightStore& weights)
    : segment_(std::move(segment)), executor_(settings.executor) {
  const std::vector<PlacedGroup> groups = form_groups(segment_.graph, std::move(choices));
  Draft draft = draft_steps(segment_.graph, groups);
  std::vector<Home> homes = find_aliases(draft, settings.optimize);
  link_steps(draft);
  const std::vector<StepRange> ranges = batch_steps(draft);

  Ancestry ancestry;
  if (executor_ != ExecutorKind::kLinear || draft.uses_devices()) {
    if (draft.steps.size() <= Ancestry::kMostSteps) {
      ancestry = Ancestry(draft.steps);
    } else {
      chain_steps(draft);
    }
  }

  lower(draft, settings.threads, weights);
  std::vector<std::size_t> scratch_bytes;
  scratch_bytes.reserve(steps_.size());
  for (const Step& step : steps_) scratch_bytes.push_back(step.kernel->scratch_bytes());
  const std::size_t limit = executor_ == ExecutorKind::kLinear || ancestry.is_chain()
                                ? SIZE_MAX
                                : host_limit(draft, homes, settings.optimize, scratch_bytes);
  if (settings.optimize) overwrite_dying_inputs(draft, ancestry, homes);
  const MemoryMap memory(draft, homes, ancestry, scratch_bytes, limit);
  ancestry.add_waits(draft.steps, memory.needed_waits());

  report_->steps.reserve(steps_.size());
  for (const Step& step : steps_) {
    report_step(draft, *step.kernel, *report_);
    report_->steps.back().graph = segment_.source_graph;
  }
  for (const StepRange range : ranges) {
    const DraftStep& drafted = draft.steps[range.first];
    if (drafted.device != nullptr) {
      add_batch(draft, range, ancestry, memory);
      continue;
    }
    Step& step = steps_[range.first];
    step.first_port = static_cast<std::uint32_t>(ports_.size());
    step.port_count = static_cast<std::uint32_t>(drafted.replicas.size());
    for (const ReplicaId id : drafted.replicas) ports_.push_back(memory.locate(id));
    step.scratch_offset = memory.scratch_offset(range.first);
  }
  tasks_ = make_tasks(draft.steps, ranges, report_->steps);

  memory.add_to(*report_);
  report_->executor = kExecutorNames.at(static_cast<std::size_t>(executor_));
  report_->is_partial = !segment_.is_last;
  report_->weight_bytes = weights.bytes();
}

void Plan::lower(const Draft& draft, int threads, WeightStore& weights) {
  const Graph& graph = draft.graph;
  std::map<const DeviceBackend*, std::vector<const DeviceKernel*>> by_device;
  steps_.reserve(draft.steps.size());
  for (const DraftStep& drafted : draft.steps) {
    const std::vector<NodeId>& nodes = drafted.placed->group.nodes;
    Step& step = steps_.emplace_back();
    step.kernel = with_context([&] { return describe(graph, graph.node(nodes.front())); },
                               [&] { return lower_step(draft, drafted, threads, weights); });
    if (!drafted.transfer) step.nodes = nodes;
    if (drafted.device != nullptr) {
      by_device[drafted.device].push_back(static_cast<const DeviceKernel*>(step.kernel.get()));
    }
  }
  for (const auto& [device, kernels] : by_device) device->finish_lowering(kernels);
}

void Plan::add_batch(const Draft& draft, StepRange range, const Ancestry& ancestry,
                     const MemoryMap& memory) {
  const DeviceBackend* device = draft.steps[range.first].device;
  BatchPlan batch{.device = device, .arena_bytes = memory.arena_bytes(device)};
  for (StepId id = range.first; id < range.end; ++id) {
    const DraftStep& step = draft.steps[id];
    Command command{.kernel = static_cast<const DeviceKernel*>(steps_[id].kernel.get()),
                    .scratch_offset = memory.scratch_offset(id),
                    .after = edges_in_batch(step, range.first, ancestry)};
    for (const ReplicaId replica : step.replicas) {
      command.offsets.push_back(memory.device_offset(replica));
      if (step.transfer && command.offsets.back() == Command::kNowhere) {
        batch.endpoints.push_back(memory.locate(replica));
      }
    }
    batch.commands.push_back(std::move(command));
  }
  batches_.push_back(std::move(batch));
}

}  // namespace neurun::core
