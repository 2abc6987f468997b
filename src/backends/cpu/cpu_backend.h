#pragma once

#include <memory>

#include "base/cpu_info.h"
#include "device/backend.h"

namespace neurun::core {

/// Vectorised, threaded kernels for an instruction set that this CPU has. With `bf16`, matrix
/// products may round their operands to bfloat16.
std::shared_ptr<const Backend> make_cpu_backend(Isa isa, bool bf16 = false);

}  // namespace neurun::core
