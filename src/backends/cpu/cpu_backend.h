#pragma once

#include <memory>

#include "backend/backend.h"
#include "base/cpu_info.h"

namespace neurun::core {

/// Vectorised, threaded kernels for an instruction set that this CPU has.
std::shared_ptr<const Backend> make_cpu_backend(Isa isa);

}  // namespace neurun::core
