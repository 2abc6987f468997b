#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "neurun/report.h"
#include "plan/aliases.h"
#include "plan/arena.h"
#include "plan/location.h"

namespace neurun::core {

/// Decides where each owner of memory lies, and each kernel's scratch: in one arena on the host and
/// one on each device. Two blocks overlap only if every user of one precedes every user of the
/// other, given needed_waits().
class MemoryMap {
 public:
  /// To keep the host's arena within `host_limit`, blocks that are far apart in the running order
  /// may overlap although their users are independent.
  MemoryMap(const Draft& draft, std::span<const Home> homes, const Ancestry& ancestry,
            std::span<const std::size_t> scratch_bytes, std::size_t host_limit = SIZE_MAX);

  /// By step: the earlier ones that such overlaps make it wait for. Empty if there are none.
  [[nodiscard]] std::vector<std::vector<StepId>> needed_waits() const;

  /// Of a replica on the host, a resident one, or kOmitted. If it lies in a constant that follows
  /// from the shapes, that is added to `held`.
  [[nodiscard]] Location locate(ReplicaId id, std::vector<SharedBytes>& held) const;
  /// Whether it lies in a device's memory that is the caller's.
  [[nodiscard]] bool is_resident(ReplicaId id) const;
  /// In the arena of the replica's device. Command::kNowhere for any other.
  [[nodiscard]] std::size_t device_offset(ReplicaId id) const;
  [[nodiscard]] std::size_t scratch_offset(StepId step) const;
  /// Null stands for the host.
  [[nodiscard]] std::size_t arena_bytes(const DeviceBackend* device) const;

  /// Fills in the blocks and the sizes.
  void add_to(PlanReport& report) const;

 private:
  static constexpr std::uint32_t kNoBlock = UINT32_MAX;

  struct Tenant {
    const DeviceBackend* device;
    /// kOmitted for scratch.
    ValueId value;
    Block block;
    /// The users that no other precedes, and those that precede no other. Unset in a chain.
    std::vector<StepId> first_users{};
    std::vector<StepId> last_users{};
    std::size_t offset = 0;
  };

  void note_replica(ReplicaId id, StepId step);
  void note_user(Tenant& tenant, StepId step) const;
  [[nodiscard]] bool ends_before(const Tenant& a, const Tenant& b) const;
  /// Blocks with `distance` steps or more between them may always overlap.
  void lay_out(const DeviceBackend* device, std::size_t distance);

  const Draft& draft_;
  std::span<const Home> homes_;
  const Ancestry& ancestry_;
  /// By value: as Location::base.
  std::vector<std::uint32_t> bases_;
  std::vector<Tenant> tenants_;
  /// Indexes of tenants, by owner and by step.
  std::vector<std::uint32_t> tenant_of_;
  std::vector<std::uint32_t> scratch_of_;
  std::map<const DeviceBackend*, std::size_t> arena_bytes_;
  bool is_squeezed_ = false;
};

}  // namespace neurun::core
