#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "backends/gpu/driver.h"

namespace neurun::core::gpu {

/// For commands whose kernels are GpuKernels with built programs.
std::unique_ptr<Queue> make_queue(const Driver& driver);

/// Of the one pinned buffer that a batch of these commands has.
std::size_t staging_bytes(std::span<const Command> commands);

}  // namespace neurun::core::gpu
