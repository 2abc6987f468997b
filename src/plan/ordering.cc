#include "plan/ordering.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace neurun::core {
namespace {

constexpr StepId kNoStep = UINT32_MAX;

/// Gives the step at order[i] the id i, and drops those that are not listed.
void renumber_steps(std::vector<DraftStep>& steps, std::span<const StepId> order) {
  std::vector<StepId> new_id(steps.size());
  std::vector<DraftStep> kept;
  kept.reserve(order.size());
  for (const StepId id : order) {
    new_id[id] = static_cast<StepId>(kept.size());
    DraftStep& step = kept.emplace_back(std::move(steps[id]));
    for (StepId& earlier : step.after) earlier = new_id[earlier];
    std::ranges::sort(step.after);
  }
  steps = std::move(kept);
}

bool is_stateful(const Graph& graph, const DraftStep& step) {
  return !step.transfer && std::ranges::any_of(step.placed->group.nodes, [&](NodeId id) {
    return graph.node(id).op.is_stateful();
  });
}

/// A device's steps share a batch if they stand between the same two points of the host's work.
struct BatchKey {
  /// One past the last step whose result it needs on the host, directly or not. For a step of the
  /// host, one past itself.
  StepId opens = 0;
  bool is_on_device = false;
  /// The first step that needs its result on the host, directly or not.
  StepId closes = kNoStep;
  /// Numbered by first use.
  std::size_t device = 0;

  auto operator<=>(const BatchKey&) const = default;
};

std::vector<BatchKey> batch_keys(std::span<const DraftStep> steps) {
  std::vector<BatchKey> keys(steps.size());
  std::vector<const DeviceBackend*> devices;
  for (StepId id = 0; id < steps.size(); ++id) {
    const DraftStep& step = steps[id];
    BatchKey& key = keys[id];
    if (step.device == nullptr) {
      key.opens = id + 1;
      continue;
    }
    key.is_on_device = true;
    key.device =
        static_cast<std::size_t>(std::ranges::find(devices, step.device) - devices.begin());
    if (key.device == devices.size()) devices.push_back(step.device);
    for (const StepId earlier : step.after) {
      const bool is_near = follows_in_queue(steps[earlier], step);
      key.opens = std::max(key.opens, is_near ? keys[earlier].opens : earlier + 1);
    }
  }
  for (auto id = static_cast<StepId>(steps.size()); id-- > 0;) {
    for (const StepId earlier : steps[id].after) {
      const bool is_near = follows_in_queue(steps[earlier], steps[id]);
      keys[earlier].closes = std::min(keys[earlier].closes, is_near ? keys[id].closes : id);
    }
  }
  return keys;
}

}  // namespace

bool follows_in_queue(const DraftStep& earlier, const DraftStep& later) {
  return earlier.device != nullptr && earlier.device == later.device &&
         earlier.transfer != TransferKind::kDownload;
}

void link_steps(Draft& draft) {
  std::vector<DraftStep>& steps = draft.steps;
  std::vector<StepId> maker(draft.replicas.size(), kNoStep);
  std::vector<StepId> seen_by(steps.size(), kNoStep);
  std::vector<StepId> busy;
  std::vector<ReplicaId> open;
  StepId last_stateful = kNoStep;
  for (StepId id = 0; id < steps.size(); ++id) {
    DraftStep& step = steps[id];
    for (const ReplicaId output : step.outputs()) maker[output] = id;
    if (step.is_idle) continue;
    busy.push_back(id);
    if (is_stateful(draft.graph, step)) {
      if (last_stateful != kNoStep) seen_by[step.after.emplace_back(last_stateful)] = id;
      last_stateful = id;
    }
    open.assign(step.inputs().begin(), step.inputs().end());
    while (!open.empty()) {
      const StepId earlier = open.back() == kOmitted ? kNoStep : maker[open.back()];
      open.pop_back();
      if (earlier == kNoStep || std::exchange(seen_by[earlier], id) == id) continue;
      if (steps[earlier].is_idle) {
        open.insert(open.end(), steps[earlier].inputs().begin(), steps[earlier].inputs().end());
      } else {
        step.after.push_back(earlier);
      }
    }
  }
  renumber_steps(steps, busy);
}

std::vector<StepRange> batch_steps(Draft& draft) {
  const std::vector<BatchKey> keys = batch_keys(draft.steps);
  std::vector<StepId> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  if (draft.uses_devices()) {
    std::ranges::stable_sort(order, {}, [&](StepId id) { return keys[id]; });
    renumber_steps(draft.steps, order);
  }
  std::vector<StepRange> ranges;
  for (StepId id = 0; id < order.size(); ++id) {
    if (id == 0 || keys[order[id]] != keys[order[id - 1]]) ranges.push_back({id, id});
    ++ranges.back().end;
  }
  return ranges;
}

void chain_steps(Draft& draft) {
  for (StepId id = 1; id < draft.steps.size(); ++id) {
    std::vector<StepId>& after = draft.steps[id].after;
    if (after.empty() || after.back() != id - 1) after.push_back(id - 1);
  }
}

Ancestry::Ancestry(std::span<const DraftStep> steps)
    : words_(steps.size() / kBits + 1), ancestors_(steps.size() * words_) {
  for (StepId id = 0; id < steps.size(); ++id) {
    for (const StepId earlier : steps[id].after) inherit(id, earlier);
  }
}

void Ancestry::inherit(StepId id, StepId earlier) {
  std::uint64_t* row = &ancestors_[id * words_];
  for (std::size_t word = 0; word <= earlier / kBits; ++word) {
    row[word] |= ancestors_[earlier * words_ + word];
  }
  row[earlier / kBits] |= std::uint64_t{1} << (earlier % kBits);
}

void Ancestry::add_waits(std::span<DraftStep> steps, std::vector<std::vector<StepId>> wanted) {
  for (StepId id = 0; id < wanted.size(); ++id) {
    std::vector<StepId>& after = steps[id].after;
    for (const StepId earlier : after) inherit(id, earlier);
    std::ranges::sort(wanted[id], std::greater());
    for (const StepId earlier : wanted[id]) {
      if (!precedes(earlier, id)) inherit(id, after.emplace_back(earlier));
    }
    std::ranges::sort(after);
  }
}

}  // namespace neurun::core
