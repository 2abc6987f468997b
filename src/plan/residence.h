// State that stays on a device from one run to the next, such as a language model's cache.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace neurun::core {

class DeviceBackend;

/// An input and an output whose memory is the device's, and which are stored as it stores values.
/// Its kernels use them where they lie, and any others through transfers.
struct Resident {
  ValueId past;
  ValueId present;
  /// Whether every run gives the two one address.
  bool is_in_place;
};

struct Residence {
  const DeviceBackend* device = nullptr;
  std::vector<Resident> residents{};
};

}  // namespace neurun::core
