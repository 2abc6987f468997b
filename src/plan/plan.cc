#include "plan/plan.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "plan/arrangement.h"
#include "plan/step_report.h"
#include "weights/weight_store.h"

namespace neurun::core {
namespace {

std::unique_ptr<const Lowered> lower_step(const Draft& draft, const DraftStep& step,
                                          const Outline& outline, OpenAxes open) {
  if (step.transfer) {
    return step.device->lower_transfer(
        {*step.transfer, draft.type(step.replicas[0]), step.ports[0].layout, step.ports[1].layout});
  }
  const Planning& planning = outline.planning();
  const LowerRequest request{draft.graph,      step.placed->group,     step.ports,
                             planning.weights, outline.preparations(), planning.settings.threads};
  if (step.device != nullptr) return step.device->lower(request, open);
  return static_cast<const HostBackend*>(step.placed->choice->backend)->lower(request);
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

/// Whether the step's kernel has all that it needs of a constant, which then need not be in memory.
bool is_taken_in(const Graph& graph, const DraftStep& step, ValueId id) {
  if (id == kOmitted || !graph.value(id).constant) return false;
  const auto& backend = static_cast<const HostBackend&>(*step.placed->choice->backend);
  return std::ranges::all_of(step.placed->group.nodes, [&](NodeId member) {
    const Node& node = graph.node(member);
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      if (node.inputs[input] == id && !backend.takes_in(node, input)) return false;
    }
    return true;
  });
}

}  // namespace

Plan::Plan(std::shared_ptr<const Outline> outline, Extents extents, const Graph& graph,
           std::shared_ptr<const Choices> choices, bool is_reported_now)
    : outline_(std::move(outline)), extents_(std::move(extents)), choices_(std::move(choices)) {
  Arrangement arrangement(*outline_, graph, *choices_, is_reported_now);
  const Draft& draft = arrangement.draft();
  lower(draft);
  lay_out_memory(arrangement);
  arena_bytes_ = arrangement.memory().arena_bytes(nullptr);

  std::size_t port_count = 0;
  for (const DraftStep& step : draft.steps) port_count += step.ports.size();
  ports_.reserve(port_count);
  for (StepId id = 0; id < steps_.size(); ++id) {
    if (draft.steps[id].device == nullptr) add_host_step(arrangement, id);
  }
  for (const StepRange range : arrangement.ranges()) {
    if (draft.steps[range.first].device != nullptr) add_batch(arrangement, range);
  }
  tasks_ = make_tasks(draft, arrangement.ranges());

  for (const ValueId id : graph.outputs()) {
    outputs_.push_back({graph.type(id), graph.value(id).constant});
  }
  if (is_reported_now) report_ = report_on(arrangement).release();
}

void Plan::lower(const Draft& draft) {
  const Graph& graph = draft.graph;
  const auto open = draft.uses_devices() ? outline_->open_axes(graph) : nullptr;
  steps_.resize(draft.steps.size());
  for (bool is_lowered = false; !is_lowered;) {
    std::map<const DeviceBackend*, std::vector<const DeviceKernel*>> by_device;
    for (StepId id = 0; id < steps_.size(); ++id) {
      const DraftStep& drafted = draft.steps[id];
      Step& step = steps_[id];
      if (step.kernel && drafted.device == nullptr) continue;
      step.node = drafted.placed->group.nodes.front();
      step.kernel = with_context(
          [&] { return describe(graph, graph.node(step.node)); },
          [&] { return lower_step(draft, drafted, *outline_, open ? *open : OpenAxes()); });
      if (drafted.device != nullptr) {
        by_device[drafted.device].push_back(static_cast<const DeviceKernel*>(step.kernel.get()));
      }
    }
    is_lowered = true;
    for (const auto& [device, kernels] : by_device) is_lowered &= device->finish_lowering(kernels);
  }
}

void Plan::lay_out_memory(Arrangement& arrangement) const {
  std::vector<std::size_t> scratch_bytes;
  scratch_bytes.reserve(steps_.size());
  for (const Step& step : steps_) scratch_bytes.push_back(step.kernel->scratch_bytes());
  arrangement.lay_out_memory(scratch_bytes);
}

void Plan::add_host_step(const Arrangement& arrangement, StepId id) {
  const DraftStep& drafted = arrangement.draft().steps[id];
  const Graph& graph = arrangement.draft().graph;
  Step& step = steps_[id];
  step.first_port = static_cast<std::uint32_t>(ports_.size());
  step.port_count = static_cast<std::uint32_t>(drafted.replicas.size());
  step.scratch_offset = arrangement.memory().scratch_offset(id);
  for (const ReplicaId replica : drafted.replicas) {
    const ReplicaId read = is_taken_in(graph, drafted, replica) ? kOmitted : replica;
    ports_.push_back(arrangement.memory().locate(read, constants_));
  }
}

void Plan::add_batch(const Arrangement& arrangement, StepRange range) {
  const Draft& draft = arrangement.draft();
  const MemoryMap& memory = arrangement.memory();
  const DeviceBackend* device = draft.steps[range.first].device;
  BatchPlan batch{.device = device, .arena_bytes = memory.arena_bytes(device)};
  for (StepId id = range.first; id < range.end; ++id) {
    const DraftStep& step = draft.steps[id];
    Command command{.kernel = static_cast<const DeviceKernel*>(steps_[id].kernel.get()),
                    .scratch_offset = memory.scratch_offset(id),
                    .after = edges_in_batch(step, range.first, arrangement.ancestry())};
    command.offsets.reserve(step.replicas.size());
    for (const ReplicaId replica : step.replicas) {
      if (memory.is_resident(replica)) command.residents.push_back(command.offsets.size());
      command.offsets.push_back(memory.device_offset(replica));
      if (step.transfer && draft.replicas[replica].device == nullptr) {
        batch.endpoints.push_back(memory.locate(replica, constants_));
      }
    }
    for (const std::uint32_t port : command.residents) {
      batch.endpoints.push_back(memory.locate(step.replicas[port], constants_));
    }
    batch.commands.push_back(std::move(command));
  }
  batches_.push_back(std::move(batch));
}

std::size_t Plan::footprint() const {
  // A kernel with its tables of sizes, measured on transformers and convolutional networks.
  constexpr std::size_t kUsualStep = 1024;
  std::size_t bytes = (steps_.size() + 1) * kUsualStep;
  for (const SharedBytes& constant : constants_) bytes += constant.size();
  for (const PlannedOutput& output : outputs_) bytes += output.constant ? output.type.bytes() : 0;
  return bytes;
}

const PlanReport& Plan::report() const {
  const PlanReport* known = report_;
  if (known != nullptr) return *known;
  const std::optional<Outline::Fitted> fitted = outline_->fit(extents_);
  Arrangement arrangement(*outline_, fitted.value().graph(), *choices_, true);
  lay_out_memory(arrangement);
  std::unique_ptr<const PlanReport> made = report_on(arrangement);
  return report_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

std::unique_ptr<const PlanReport> Plan::report_on(const Arrangement& arrangement) const {
  auto report = std::make_unique<PlanReport>();
  report->steps.reserve(steps_.size());
  for (const Step& step : steps_) {
    report_step(arrangement.draft(), *step.kernel, *report);
    report->steps.back().graph = segment().source_graph;
  }
  arrangement.memory().add_to(*report);
  report->executor = kExecutorNames.at(static_cast<std::size_t>(executor()));
  report->is_partial = !segment().is_last;
  report->weight_bytes = outline_->planning().weights.bytes();
  return report;
}

}  // namespace neurun::core
