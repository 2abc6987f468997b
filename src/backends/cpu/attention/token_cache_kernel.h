#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

std::unique_ptr<const Kernel> make_token_cache_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
