#pragma once

#include <string>

#include "backends/gpu/drivers/shared_library.h"

namespace neurun::core::gpu {

/// NVIDIA's run-time compiler. It needs no GPU.
class Nvrtc {
 public:
  /// Loads the newest version up to `newest_major`, or throws kUnsupported.
  explicit Nvrtc(int newest_major);

  /// Such as "13.0".
  [[nodiscard]] std::string version() const;
  /// Machine code for a compute capability such as 90.
  [[nodiscard]] std::string compile(const std::string& source, int capability) const;

 private:
  SharedLibrary library_;
};

}  // namespace neurun::core::gpu
