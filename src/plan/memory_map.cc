#include "plan/memory_map.h"

#include <algorithm>

#include "base/rounding.h"

namespace neurun::core {

MemoryMap::MemoryMap(const Draft& draft, std::span<const Home> homes, const Ancestry& ancestry,
                     std::span<const std::size_t> scratch_bytes, std::size_t host_limit)
    : draft_(draft),
      homes_(homes),
      ancestry_(ancestry),
      bases_(draft.graph.value_count(), Location::kArena),
      tenant_of_(homes.size(), kNoBlock),
      scratch_of_(draft.steps.size(), kNoBlock) {
  tenants_.reserve(2 * draft.steps.size());
  std::uint32_t base = Location::kArena;
  for (const ValueId id : draft.graph.inputs()) bases_[id] = ++base;
  for (const ValueId id : draft.graph.outputs()) bases_[id] = ++base;

  for (StepId step = 0; step < draft.steps.size(); ++step) {
    for (const ReplicaId id : draft.steps[step].replicas) note_replica(id, step);
  }
  for (StepId step = 0; step < draft.steps.size(); ++step) {
    if (scratch_bytes[step] == 0) continue;
    scratch_of_[step] = static_cast<std::uint32_t>(tenants_.size());
    tenants_.push_back({draft.steps[step].device, kOmitted, {scratch_bytes[step], step, step}});
    note_user(tenants_.back(), step);
  }
  for (const Tenant& tenant : tenants_) {
    if (!arena_bytes_.contains(tenant.device)) lay_out(tenant.device, draft.steps.size());
  }
  for (std::size_t distance = draft.steps.size();
       distance > 0 && arena_bytes(nullptr) > host_limit;) {
    lay_out(nullptr, distance /= 2);
    is_squeezed_ = true;
  }
}

std::vector<std::vector<StepId>> MemoryMap::needed_waits() const {
  if (!is_squeezed_) return {};
  std::vector<std::vector<StepId>> waits(draft_.steps.size());
  for (const Tenant& earlier : tenants_) {
    for (const Tenant& later : tenants_) {
      if (earlier.device != nullptr || later.device != nullptr ||
          earlier.block.last_step >= later.block.first_step ||
          earlier.offset >= later.offset + later.block.size ||
          later.offset >= earlier.offset + earlier.block.size || ends_before(earlier, later)) {
        continue;
      }
      for (const StepId first : later.first_users) {
        waits[first].insert(waits[first].end(), earlier.last_users.begin(),
                            earlier.last_users.end());
      }
    }
  }
  return waits;
}

void MemoryMap::note_replica(ReplicaId id, StepId step) {
  if (id == kOmitted) return;
  const ReplicaId owner = homes_[id].owner;
  if (draft_.is_outside(owner)) return;
  if (tenant_of_[owner] == kNoBlock) {
    tenant_of_[owner] = static_cast<std::uint32_t>(tenants_.size());
    const Replica& replica = draft_.replicas[owner];
    tenants_.push_back({replica.device, replica.value, {draft_.bytes(owner), step, step}});
  }
  note_user(tenants_[tenant_of_[owner]], step);
}

void MemoryMap::note_user(Tenant& tenant, StepId step) const {
  tenant.block.last_step = step;
  if (ancestry_.is_chain()) return;
  const auto leads_here = [&](StepId user) {
    return user == step || ancestry_.precedes(user, step);
  };
  if (std::erase_if(tenant.last_users, leads_here) == 0 &&
      std::ranges::none_of(tenant.first_users, leads_here)) {
    tenant.first_users.push_back(step);
  }
  tenant.last_users.push_back(step);
}

bool MemoryMap::ends_before(const Tenant& a, const Tenant& b) const {
  return a.block.last_step < b.block.first_step &&
         std::ranges::all_of(
             a.last_users,
             [&](StepId last) {
               return std::ranges::all_of(
                   b.first_users, [&](StepId first) { return ancestry_.precedes(last, first); });
             });
}

void MemoryMap::lay_out(const DeviceBackend* device, std::size_t distance) {
  std::vector<Tenant*> members;
  std::vector<Block> blocks;
  for (Tenant& tenant : tenants_) {
    if (tenant.device != device) continue;
    members.push_back(&tenant);
    Block& block = blocks.emplace_back(tenant.block);
    if (device != nullptr) block.size = round_up(block.size, DeviceBackend::kAlignment);
  }
  const auto leaves_room = [&](const Tenant& a, const Tenant& b) {
    return a.block.last_step + distance < b.block.first_step || ends_before(a, b);
  };
  const auto may_meet = [&](std::size_t a, std::size_t b) {
    return !leaves_room(*members[a], *members[b]) && !leaves_room(*members[b], *members[a]);
  };
  const ArenaLayout layout =
      ancestry_.is_chain() ? plan_arena(blocks) : plan_arena(blocks, may_meet);
  for (std::size_t i = 0; i < members.size(); ++i) members[i]->offset = layout.offsets[i];
  arena_bytes_[device] = layout.size;
}

Location MemoryMap::locate(ReplicaId id, std::vector<SharedBytes>& held) const {
  if (id == kOmitted) return {.base = Location::kFixed};
  const Home& home = homes_[id];
  const ValueId owner = draft_.replicas[home.owner].value;
  if (const Value& value = draft_.graph.value(owner); value.constant) {
    if (value.follows_shapes) held.push_back(*value.constant);
    return {.base = Location::kFixed, .fixed = value.constant->data() + home.offset};
  }
  if (draft_.is_outside(home.owner)) return {.base = bases_[owner], .offset = home.offset};
  return {.base = Location::kArena,
          .offset = tenants_[tenant_of_[home.owner]].offset + home.offset};
}

bool MemoryMap::is_resident(ReplicaId id) const {
  return id != kOmitted && draft_.replicas[id].device != nullptr &&
         draft_.is_outside(homes_[id].owner);
}

std::size_t MemoryMap::device_offset(ReplicaId id) const {
  if (id == kOmitted || draft_.replicas[id].device == nullptr || is_resident(id)) {
    return Command::kNowhere;
  }
  return tenants_[tenant_of_[homes_[id].owner]].offset + homes_[id].offset;
}

std::size_t MemoryMap::scratch_offset(StepId step) const {
  return scratch_of_[step] == kNoBlock ? 0 : tenants_[scratch_of_[step]].offset;
}

std::size_t MemoryMap::arena_bytes(const DeviceBackend* device) const {
  const auto found = arena_bytes_.find(device);
  return found != arena_bytes_.end() ? found->second : 0;
}

void MemoryMap::add_to(PlanReport& report) const {
  std::vector<Block> host_tensors;
  report.blocks.reserve(tenants_.size());
  for (const Tenant& tenant : tenants_) {
    const bool is_scratch = tenant.value == kOmitted;
    if (tenant.device == nullptr && !is_scratch) host_tensors.push_back(tenant.block);
    report.blocks.push_back(
        {.arena = std::string(tenant.device != nullptr ? tenant.device->name() : "host"),
         .name = is_scratch ? "scratch" : draft_.graph.value(tenant.value).name,
         .offset = tenant.offset,
         .bytes = tenant.block.size,
         .first_step = static_cast<StepId>(tenant.block.first_step),
         .last_step = static_cast<StepId>(tenant.block.last_step)});
  }
  report.peak_live_bytes = peak_live_bytes(host_tensors);
  for (const auto& [device, bytes] : arena_bytes_) {
    (device != nullptr ? report.device_arena_bytes : report.arena_bytes) += bytes;
  }
}

}  // namespace neurun::core
