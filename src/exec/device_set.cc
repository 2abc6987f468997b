#include "exec/device_set.h"

#include <algorithm>

namespace neurun::core {

std::span<DeviceSet::Recorded> DeviceSet::record(const std::shared_ptr<const Plan>& plan,
                                                 bool timed) {
  if (plan->batches().empty()) return {};
  const auto found = std::ranges::find_if(recordings_, [&](const Recording& known) {
    return known.plan == plan && known.timed == timed;
  });
  if (found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
    return found->batches;
  }

  for (const BatchPlan& batch : plan->batches()) make_room(batch);
  if (recordings_.size() == kMostRecordings) recordings_.pop_back();
  Recording recording{plan, timed};
  for (const BatchPlan& batch : plan->batches()) {
    const Device& device = devices_[batch.device];
    recording.batches.push_back({device.queue->record(batch.commands, *device.arena, timed),
                                 std::vector<Endpoint>(batch.endpoints.size())});
  }
  return recordings_.emplace_front(std::move(recording)).batches;
}

void DeviceSet::make_room(const BatchPlan& batch) {
  Device& device = devices_[batch.device];
  if (!device.queue) device.queue = batch.device->make_queue();
  if (device.arena && device.arena_bytes >= batch.arena_bytes) return;
  recordings_.clear();  // They hold addresses in the old arena.
  device.arena.reset();
  // Shapes that keep growing would otherwise lose their recordings every time.
  const std::size_t ample =
      std::min(device.arena_bytes + device.arena_bytes / 2, batch.device->largest_allocation() / 2);
  device.arena_bytes = std::max({batch.arena_bytes, ample, DeviceBackend::kAlignment});
  device.arena = batch.device->allocate(device.arena_bytes);
}

}  // namespace neurun::core
