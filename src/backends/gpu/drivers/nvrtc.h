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
  /// The newest compute capability, such as 90, that it knows and that is not past `capability`.
  /// Throws kUnsupported if there is none.
  [[nodiscard]] int nearest_known(int capability) const;
  /// Machine code for a compute capability that it knows. For any other, PTX for nearest_known(),
  /// which the driver finishes.
  [[nodiscard]] std::string compile(const std::string& source, int capability) const;

 private:
  SharedLibrary library_;
};

}  // namespace neurun::core::gpu
