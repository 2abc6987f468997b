#include "exec/device_bindings.h"

#include <algorithm>

#include "base/error.h"

namespace neurun::core {
namespace {

/// Whether a step on the host reads or writes a value, one of `ids`, whose bases start at `first`.
bool host_uses(const Plan& plan, std::span<const ValueId> ids, std::size_t first, ValueId id) {
  const auto base = first + static_cast<std::size_t>(std::ranges::find(ids, id) - ids.begin());
  return base < first + ids.size() && std::ranges::count(plan.ports(), base, &Location::base) != 0;
}

bool device_writes(const Plan& plan, const Graph& source, ValueId id, std::size_t room) {
  const Segment& segment = plan.segment();
  const auto found = std::ranges::find(segment.source_outputs, id);
  if (found == segment.source_outputs.end() || std::ranges::count(source.outputs(), id) != 1) {
    return false;
  }
  const PlannedOutput& planned = plan.outputs()[found - segment.source_outputs.begin()];
  if (planned.type.bytes() > room) {
    fail(ErrorCode::kInvalidArgument, "{} takes {} bytes, but its buffer has {}",
         describe(source, id), planned.type.bytes(), room);
  }
  return !planned.constant &&
         !host_uses(plan, segment.source_outputs, 1 + segment.source_inputs.size(), id);
}

}  // namespace

void check_device_bindings(Frame& frame, const Plan* plan,
                           std::span<const std::byte* const> on_device) {
  const Graph& source = frame.graph();
  if (plan == nullptr || plan->segment().end != source.node_limit()) {
    fail(
        ErrorCode::kInvalidArgument,
        "device memory cannot be bound to a model with control flow or shapes that depend on data");
  }
  const auto is_bound = [&](const std::byte* data) {
    return std::ranges::count(on_device, data) != 0;
  };
  const auto refuse = [&](ValueId id) {
    fail(ErrorCode::kInvalidArgument, "{} is bound to device memory, but the host uses it",
         describe(source, id));
  };
  for (const ValueId id : source.inputs()) {
    if (is_bound(frame.slot(id).data) &&
        (source.is_output(id) || host_uses(*plan, plan->segment().source_inputs, 1, id))) {
      refuse(id);
    }
  }
  for (const ValueId id : source.outputs()) {
    const std::span<std::byte> room = frame.slot(id).destination;
    if (is_bound(room.data()) && !device_writes(*plan, source, id, room.size())) refuse(id);
  }
}

}  // namespace neurun::core
