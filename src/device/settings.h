#pragma once

#include <string>

#include "base/cpu_info.h"
#include "weights/disk_cache.h"

namespace neurun::core {

/// What the options say to a backend that is being made.
struct BackendSettings {
  Isa isa{};
  /// Whether float32 may be stored and computed as float16.
  bool relaxed = false;
  /// Whether a GPU times several kernels for each large layer.
  bool tunes = false;
  /// Whether the CPU may multiply float32 as bfloat16.
  bool bf16 = false;
  /// A device's index among the backend's, or a part of its name. Empty for the best.
  std::string device{};
  DiskCache cache{};
};

/// Something that a backend can run on.
struct DeviceDescription {
  std::string name;
  bool is_gpu = false;
  /// For people: the driver, the memory, the instruction set.
  std::string detail{};
};

}  // namespace neurun::core
