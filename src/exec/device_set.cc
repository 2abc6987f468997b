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

  const auto is_other_shape = [&](const Recording& known) {
    return known.plan != plan && &known.plan->outline() == &plan->outline();
  };
  const bool shapes_vary = std::ranges::any_of(recordings_, is_other_shape);
  for (const BatchPlan& batch : plan->batches()) make_room(batch, shapes_vary);
  if (recordings_.size() == kMostRecordings) recordings_.pop_back();
  Recording recording{plan, timed};
  for (const BatchPlan& batch : plan->batches()) {
    const Device& device = devices_[batch.device];
    recording.batches.push_back({device.queue->record(batch.commands, *device.arena, timed),
                                 std::vector<Endpoint>(batch.endpoints.size())});
  }
  return recordings_.emplace_front(std::move(recording)).batches;
}

void DeviceSet::make_room(const BatchPlan& batch, bool shapes_vary) {
  Device& device = devices_[batch.device];
  if (!device.queue) device.queue = batch.device->make_queue();
  if (device.arena && device.arena_bytes >= batch.arena_bytes &&
      (device.is_ample || !shapes_vary)) {
    return;
  }
  recordings_.clear();  // They hold addresses in the old arena.
  // Shapes that keep growing would otherwise lose their recordings every time.
  constexpr std::size_t kLeastAmple = std::size_t{16} << 20U;
  device.is_ample = device.arena != nullptr;
  const std::size_t wanted = std::max({2 * batch.arena_bytes, device.arena_bytes, kLeastAmple});
  device.arena.reset();
  const std::size_t ample = std::min(wanted, batch.device->largest_allocation() / 2);
  device.arena_bytes =
      std::max({batch.arena_bytes, device.is_ample ? ample : 0, DeviceBackend::kAlignment});
  device.arena = batch.device->allocate(device.arena_bytes);
}

}  // namespace neurun::core
