#include "plan/plan.h"

#include "backend/weight_store.h"
#include "base/error.h"
#include "ops/join.h"
#include "passes/passes.h"
#include "plan/aliases.h"
#include "plan/arena.h"

namespace neurun::core {
namespace {

StepReport report_on(const Graph& graph, const PlacedGroup& placed, const Kernel& kernel) {
  StepReport report;
  report.backend = placed.backend->name();
  report.kernel = kernel.name();
  report.refusals = placed.refusals;
  for (const NodeId id : placed.group.nodes) {
    report.origins.push_back(graph.node(id).origin);
    report.operations.emplace_back(graph.node(id).op.name());
  }
  const std::vector<ValueId>& outputs = graph.node(placed.group.nodes.back()).outputs;
  if (!outputs.empty()) report.output = to_string(graph.type(outputs[0]));
  return report;
}

std::size_t concat_copy_bytes(const Graph& graph, const AliasedStep& step) {
  if (!graph.node(step.placed->group.nodes.back()).op.is<ops::Concat>()) return 0;
  std::size_t bytes = graph.type(step.ports.back().value).bytes();
  for (const Port& port : step.ports) {
    if (port.in_place) bytes -= graph.type(port.value).bytes();
  }
  return bytes;
}

/// Decides where each owner of memory lies, and each kernel's scratch.
class MemoryMap {
 public:
  MemoryMap(const Graph& graph, const Aliases& aliases, std::span<const Step> steps)
      : graph_(graph),
        homes_(aliases.homes),
        bases_(graph.value_count(), Plan::kArena),
        block_of_(graph.value_count(), kNoBlock) {
    std::uint32_t base = Plan::kArena;
    for (const ValueId id : graph.inputs()) bases_[id] = ++base;
    for (const ValueId id : graph.outputs()) bases_[id] = ++base;

    for (std::size_t step = 0; step < steps.size(); ++step) {
      for (const Port& port : aliases.steps[step].ports) note_use(port.value, step);
    }
    peak_live_bytes_ = core::peak_live_bytes(blocks_);
    first_scratch_ = blocks_.size();
    for (std::size_t step = 0; step < steps.size(); ++step) {
      blocks_.push_back({steps[step].kernel->scratch_bytes(), step, step});
    }
    layout_ = plan_arena(blocks_);
  }

  [[nodiscard]] Location locate(ValueId id) const {
    if (id == kOmitted) return {.base = Plan::kFixed};
    const auto [owner, offset] = homes_[id];
    if (const auto& constant = graph_.value(owner).constant) {
      return {.base = Plan::kFixed, .fixed = constant->data() + offset};
    }
    if (bases_[owner] != Plan::kArena) return {.base = bases_[owner], .offset = offset};
    return {.base = Plan::kArena, .offset = layout_.offsets[block_of_[owner]] + offset};
  }

  [[nodiscard]] std::size_t scratch_offset(std::size_t step) const {
    return layout_.offsets[first_scratch_ + step];
  }
  [[nodiscard]] std::size_t arena_bytes() const { return layout_.size; }
  [[nodiscard]] std::size_t peak_live_bytes() const { return peak_live_bytes_; }

 private:
  static constexpr std::size_t kNoBlock = SIZE_MAX;

  void note_use(ValueId id, std::size_t step) {
    if (id == kOmitted) return;
    const ValueId owner = homes_[id].owner;
    if (bases_[owner] != Plan::kArena || graph_.value(owner).constant) return;
    if (block_of_[owner] == kNoBlock) {
      block_of_[owner] = blocks_.size();
      blocks_.push_back({graph_.type(owner).bytes(), step, step});
    }
    blocks_[block_of_[owner]].last_step = step;
  }

  const Graph& graph_;
  const std::vector<Home>& homes_;
  std::vector<std::uint32_t> bases_;
  std::vector<std::size_t> block_of_;
  std::vector<Block> blocks_;
  std::size_t first_scratch_ = 0;
  std::size_t peak_live_bytes_ = 0;
  ArenaLayout layout_;
};

}  // namespace

Plan::Plan(Segment segment, const PlanSettings& settings, bool is_main_graph, WeightStore& weights)
    : segment_(std::move(segment)) {
  Graph& graph = segment_.graph;
  if (settings.optimize) {
    simplify_concrete(graph, [&](auto&&... request) { return share(weights.get(request...)); });
  }
  const std::vector<PlacedGroup> groups = place_and_group(graph, settings.placement, is_main_graph);
  const Aliases aliases = find_aliases(graph, groups, settings.optimize);

  for (const AliasedStep& step : aliases.steps) {
    const PlacedGroup& placed = *step.placed;
    const NodeId first = placed.group.nodes.front();
    const LowerRequest request{graph, placed.group, step.ports, weights, settings.threads};
    auto kernel = with_context([&] { return describe(graph, graph.node(first)); },
                               [&] { return static_cast<const HostBackend*>(placed.backend)->lower(request); });
    report_.steps.push_back(report_on(graph, placed, *kernel));
    report_.concat_copy_bytes += concat_copy_bytes(graph, step);
    steps_.push_back({.kernel = std::move(kernel), .ports = {}, .node = first});
  }

  const MemoryMap memory(graph, aliases, steps_);
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    for (const Port& port : aliases.steps[i].ports) {
      steps_[i].ports.push_back(memory.locate(port.value));
    }
    steps_[i].scratch_offset = memory.scratch_offset(i);
  }
  report_.arena_bytes = memory.arena_bytes();
  report_.peak_live_bytes = memory.peak_live_bytes();
}

}  // namespace neurun::core
