#include "plan/arrangement.h"

#include <algorithm>

namespace neurun::core {
namespace {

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

Arrangement::Arrangement(const Outline& outline, const Graph& graph, const Choices& choices,
                         bool is_for_report)
    : settings_(outline.planning().settings),
      groups_(form_groups(graph, choices, outline.preparations())),
      draft_(draft_steps(graph, groups_, outline.residence())),
      is_plain_(settings_.executor == ExecutorKind::kLinear && !draft_.uses_devices()),
      homes_(find_aliases(draft_, settings_.optimize)) {
  if (is_plain_ && !is_for_report) {
    std::erase_if(draft_.steps, [](const DraftStep& step) { return step.is_idle; });
    return;
  }
  link_steps(draft_);
  if (is_plain_) return;
  ranges_ = batch_steps(draft_);
  if (draft_.steps.size() <= Ancestry::kMostSteps) {
    ancestry_ = Ancestry(draft_.steps);
  } else {
    chain_steps(draft_);
  }
}

void Arrangement::lay_out_memory(std::span<const std::size_t> scratch_bytes) {
  const std::size_t limit = settings_.executor == ExecutorKind::kLinear || ancestry_.is_chain()
                                ? SIZE_MAX
                                : host_limit(draft_, homes_, settings_.optimize, scratch_bytes);
  if (settings_.optimize) overwrite_dying_inputs(draft_, ancestry_, homes_);
  memory_.emplace(draft_, homes_, ancestry_, scratch_bytes, limit);
  ancestry_.add_waits(draft_.steps, memory_->needed_waits());
}

}  // namespace neurun::core
