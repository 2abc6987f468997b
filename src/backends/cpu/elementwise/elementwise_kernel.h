#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// For a group of nothing but elementwise nodes.
std::unique_ptr<const Kernel> make_elementwise_kernel(const Lowering& lowering);
/// For a node that needs_divisor_check().
std::unique_ptr<const Kernel> make_checked_division(const Lowering& lowering);

}  // namespace neurun::core::cpu
