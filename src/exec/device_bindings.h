#pragma once

#include <cstddef>
#include <span>

#include "exec/frame.h"

namespace neurun::core {

/// Throws kInvalidArgument if the host would touch one of the frame's inputs or destinations that
/// start at `on_device`. `plan` is the frame's first, or null if it has none yet.
void check_device_bindings(Frame& frame, const Plan* plan,
                           std::span<const std::byte* const> on_device);

}  // namespace neurun::core
