#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "plan/plan.h"

namespace neurun::core {

/// One execution's queues, arenas and recorded batches, on whichever devices its plans use.
class DeviceSet {
 public:
  struct Recorded {
    std::unique_ptr<Batch> batch;
    std::vector<Endpoint> endpoints;
  };

  /// One for each of the plan's batches, valid until the next call. For a plan seen lately it
  /// allocates nothing.
  std::span<Recorded> record(const std::shared_ptr<const Plan>& plan, bool timed);

 private:
  static constexpr std::size_t kMostRecordings = 32;

  struct Device {
    std::unique_ptr<Queue> queue;
    /// Plans run one at a time, so they all share it.
    std::unique_ptr<DeviceMemory> arena;
    std::size_t arena_bytes = 0;
    /// Whether it was made with room for larger shapes.
    bool is_ample = false;
  };
  struct Recording {
    std::shared_ptr<const Plan> plan;
    bool timed;
    std::vector<Recorded> batches{};
  };

  void make_room(const BatchPlan& batch, bool shapes_vary);

  std::map<const DeviceBackend*, Device> devices_;
  /// The most recently used come first.
  std::list<Recording> recordings_;
};

}  // namespace neurun::core
