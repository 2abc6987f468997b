#pragma once

#include <memory>

#include "backends/gpu/driver.h"

namespace neurun::core::gpu {

/// For commands whose kernels are GpuKernels with built programs.
std::unique_ptr<Queue> make_queue(const Driver& driver);

}  // namespace neurun::core::gpu
