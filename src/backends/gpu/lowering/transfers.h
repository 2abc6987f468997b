#pragma once

#include "backends/gpu/lowering/lowering.h"

namespace neurun::core::gpu {

/// An upload or a download, through pinned memory.
Recipe lower_transfer(const TransferRequest& request, const Target& target, Programs& programs);

}  // namespace neurun::core::gpu
